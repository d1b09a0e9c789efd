// What goes wrong with sessions, files, images and commands.

export const errors: Record<string, string> = {
  "the session or its files have changed since the preview, so nothing was done":
    "预览之后会话或其文件已有变化，因此未做任何改动",
  "there is no session `{}`": "没有会话 `{}`",
  "there is a session `{}` already": "会话 `{}` 已经存在",
  "{} is not a session's id, which is 1 to 64 letters, digits, `-` or `_`":
    "{} 不是会话 ID；会话 ID 由 1 到 64 个字母、数字、`-` 或 `_` 组成",
  "see `{}`": "请查看 `{}`",
  "a title cannot be blank": "标题不能为空",
  "the input is empty": "输入为空",
  "the turn was closed after {} faults in one step, the last being":
    "同一步中发生 {} 次故障后，本轮已结束；最后一次是",
  "a command is a slash and a name, such as `/model`": "命令由斜杠加名称组成，例如 `/model`",
  "{} does not exist": "{} 不存在",
  "{} already exists": "{} 已经存在",
  "{} is a directory": "{} 是目录",
  "{} is binary, not text": "{} 是二进制文件，不是文本",
  "{} leads through a loop of symlinks": "{} 的符号链接形成了循环",
  "it is not a regular file": "它不是普通文件",
  "cannot read {}": "无法读取 {}",
  "cannot write {}": "无法写入 {}",
  "there is no directory {} to run in": "用于运行的目录 {} 不存在",
  "`{}` is not an installed program": "`{}` 不是已安装的程序",
  "the sandbox forbids {}": "沙箱禁止此操作：{}",
  "it is outside the workspace, {}": "它在工作区 {} 之外",
  "the pattern is not a regular expression": "该模式不是有效的正则表达式",
  "there is no image `{}`": "没有图片 `{}`",
  "it is not a PNG, JPEG, WebP or GIF image": "它不是 PNG、JPEG、WebP 或 GIF 图片",
  "the image is damaged": "图片已损坏",
};
