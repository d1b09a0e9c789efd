export const descriptions: Record<string, string> = {
  "The user's own terminals in a session's world": "用户在会话环境中的自用终端",
  "The program and its arguments. The default is `$SHELL` in the session's world, or else bash.":
    "程序及其参数。默认是会话环境中的 `$SHELL`，没有则用 bash。",
  "How many terminals one session may have.": "一个会话最多可以有多少个终端。",
};

export const errors: Record<string, string> = {
  "this session has {} terminals": "此会话已有 {} 个终端",
  "close one first": "请先关闭一个",
  "there is no terminal `{}`": "没有终端 `{}`",
  "the terminal's shell has ended ({})": "终端的 shell 已结束（{}）",
  "open another": "请另开一个",
  "at most 1 MiB of input can wait for a terminal's program": "等待终端程序读取的输入最多为 1 MiB",
  "put a long text in a file": "请把长文本放进文件",
  "there is no job `{}`": "没有后台任务 `{}`",
  "it may have ended": "它可能已经结束",
  "exit code {}": "退出码 {}",
  "ended by signal {}": "被信号 {} 终止",
};
