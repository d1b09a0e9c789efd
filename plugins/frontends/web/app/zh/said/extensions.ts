// What the services `extensions` and `mcpServers` say.

export const descriptions: Record<string, string> = {
  "Lists the user's MCP servers, changes them, and logs in to them":
    "列出、修改用户的 MCP 服务器，并登录它们",
  "Shows the presets and skills that a session would have, and edits the user's own":
    "显示会话将拥有的预设和技能，并编辑用户自己的预设和技能",
};

export const errors: Record<string, string> = {
  "`{}` cannot be deleted": "无法删除 `{}`",
  "`{}` is there twice": "`{}` 出现了两次",
  "`{}` stays as it was, since the new one does not work": "新的设置无法工作，`{}` 保持不变",
  "`{}` under `[{}]` matches no tool, so it does nothing": "`[{2}]` 下的 `{1}` 不匹配任何工具，因此不起作用",
  "a quote in the command is not closed": "命令中有未闭合的引号",
  "a server needs a URL or a command": "服务器需要一个 URL 或命令",
  "Change `extends` there first": "请先修改那里的 `extends`",
  "edit it, or choose another name": "请编辑它，或换一个名称",
  "give a command variables": "命令请使用变量",
  "give a URL headers": "URL 请使用请求头",
  "headers are for a URL": "请求头只适用于 URL",
  "it has no `description` in front matter, so the model must guess from its first lines when to use it":
    "它的 front matter 中没有 `description`，模型只能根据开头几行猜测何时使用它",
  "it is extended by `{}`": "`{}` 继承了它",
  "Make another preset the default first": "请先把另一个预设设为默认",
  "new sessions start with it": "新会话使用它",
  "nothing was saved": "未保存任何内容",
  "nothing was saved, since `{}` does not work": "`{}` 无法工作，未保存任何内容",
  "the entry `{}` has a server of this name": "条目 `{}` 中有同名的服务器",
  "the one in {} is the same, and comes first": "{} 中的那个与它相同，并且优先",
  "the server `{}` was changed meanwhile, and stays as it is now": "服务器 `{}` 在此期间已被修改，保持现状",
  "the server needs a name": "服务器需要一个名称",
  "there is a server `{}` already, in the entry `{}`": "已有名为 `{}` 的服务器，位于条目 `{}` 中",
  "type the value of `{}`": "请输入 `{}` 的值",
  "variables are for a command": "变量只适用于命令",
  "{} was changed meanwhile": "{} 在此期间已被修改",
};
