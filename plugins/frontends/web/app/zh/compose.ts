export const compose = {
  "A message takes {} files. Not attached: {}, and all after it.":
    "一条消息最多附带 {} 个文件。{} 及其后的文件未添加。",
  "A setting could not be changed, so this was not sent.": "有一项设置未能更改，因此这条消息没有发送。",
  "A space before the / sends it as a message.": "在 / 前加空格则作为消息发送。",
  "Allow writing": "允许写入",
  "Attach images or text files": "添加图片或文本文件",
  Attachments: "附件",
  "Cannot attach {}": "无法添加 {}",
  "Cannot attach {}: {}": "无法添加 {}：{}",
  "Change the preset": "更换预设",
  "Change the preset to {}?": "将预设更换为 {}？",
  "Discard this text?": "放弃这段文字？",
  "Drop images or text files to attach them": "松开即可添加图片或文本文件",
  "Give full access": "授予完全访问",
  "Give this session full access?": "授予这个会话完全访问权限？",
  "it is larger than {} MiB; name its path in the message instead":
    "它超过了 {} MiB；请改为在消息中写出它的路径",
  "it is larger than {} MiB; scale it down": "它超过了 {} MiB；请先缩小",
  "it is neither an image nor UTF-8 text; name its path in the message instead":
    "它既不是图片也不是 UTF-8 文本；请改为在消息中写出它的路径",
  "It may give the agent more than it has. The presets cannot be compared: {}":
    "这可能扩大智能体的权限。无法比较这两个预设：{}",
  "Let this session write in the workspace?": "允许这个会话写入工作区？",
  "Not sent": "未发送",
  Prompt: "提示词",
  "Remove {}": "移除 {}",
  "Send it again to go without.": "再次发送则不带这些图片。",
  Sending: "发送中",
  "Sent without {}": "已发送，但未附带 {}",
  "Set up a model": "设置模型",
  Stopping: "正在停止",
  Suggestions: "补全建议",
  "Suggestions: {}. Tab accepts.": "{} 条建议，按 Tab 接受。",
  "That was a script. For a task of your own, set up a model.":
    "以上是脚本演示。要处理你自己的任务，请先设置模型。",
  "The agent can change and delete files in {} and its git repository, without asking.":
    "智能体无需询问即可修改和删除 {} 及其 git 仓库中的文件。",
  "The agent did not get this: {}": "智能体没有收到这条消息：{}",
  "The agent gets tools of a kind that it has not had: {}.": "智能体将获得此前没有的一类工具：{}。",
  "The answer to this command was lost, so it may have run. Check that before you send it again.":
    "没有收到这条命令的结果，它可能已经运行。再次发送前请先确认。",
  "the browser has not kept it; attach it again": "浏览器没有保存它；请重新添加",
  "The demo cannot answer this, so it is now in a new session.": "演示无法回答这条消息，已将它移到新会话。",
  "The message is larger than {} MiB. Name a file in it instead.":
    "消息超过了 {} MiB。请改为在消息中写出文件路径。",
  "The page was closed before this command had its turn. It has not run.":
    "页面在轮到这条命令之前已关闭，它尚未运行。",
  "There will be no sandbox. The agent can read, change and delete all that you can, also your keys and files outside the workspace, without asking.":
    "将不再使用沙箱。智能体无需询问即可读取、修改和删除你能访问的一切，包括密钥和工作区之外的文件。",
  "This work ends: {}.": "这些工作将被结束：{}。",
  "Too late: the agent has taken that message.": "来不及撤回：智能体已收到这条消息。",
  "Waits for the connection": "等待连接",
  "What is forbidden now may be allowed, because these rules change: {}.":
    "这些规则会改变，现在禁止的操作可能被允许：{}。",
  "{} takes no images. Choose another model, or remove the image.":
    "{} 不接受图片。请换一个模型，或移除图片。",
};
