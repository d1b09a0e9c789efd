// The words of built-in plugins' questions.

/** What the built-in plugins ask. */
export const zhAsked: Record<string, string> = {
  "Allow `{}` for this session": "在本会话中允许 `{}`",
  "Allow all of `{}` for this session": "在本会话中允许整个 `{}`",
  "Allow all of these?": "允许以下全部吗？",
  "Allow for this session": "在本会话中允许",
  "Allow once": "允许一次",
  "Also reach the host `{}`?": "也允许访问主机 `{}` 吗？",
  "Also read `{}`?": "也允许读取 `{}` 吗？",
  "Also write `{}`?": "也允许写入 `{}` 吗？",
  "Always allow `{}` in this directory": "在此目录中始终允许 `{}`",
  "Always allow all of `{}` in this directory": "在此目录中始终允许整个 `{}`",
  "Always allow in this directory": "在此目录中始终允许",
  "Carry out this plan?": "执行这个计划吗？",
  Deny: "拒绝",
  "Every `{}` call": "每次 `{}` 调用",
  "Every `{}` call with this command": "使用这条命令的每次 `{}` 调用",
  "For every command and file tool": "适用于所有命令和文件工具",
  "Give programs the real values of this directory's .env and other secret files? They stay masked for the model.":
    "让程序获得此目录中 .env 及其他机密文件的真实值吗？这些值对模型仍会被遮盖。",
  "Give programs the variable `{}`?": "把变量 `{}` 提供给程序吗？",
  Install: "安装",
  "Let `{}` change the workspace?": "允许 `{}` 修改工作区吗？",
  No: "否",
  "No, keep planning": "否，继续规划",
  "Run `{}` outside the sandbox?": "在沙箱之外运行 `{}` 吗？",
  "Run `{}`?": "运行 `{}` 吗？",
  "Save the preset `{}`?": "保存预设 `{}` 吗？",
  "Write `{}`?": "写入 `{}` 吗？",
  Yes: "是",
};
