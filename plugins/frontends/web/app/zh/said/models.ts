// What goes wrong with models, providers and keys.

export const errors: Record<string, string> = {
  "No model is set up. Do one of these": "尚未设置模型。请任选一种方式",
  "run `dshd` in a terminal, which sets one up with you": "在终端中运行 `dshd`，它会引导你完成设置",
  "set {}, {} or OPENROUTER_API_KEY": "设置 {}、{} 或 OPENROUTER_API_KEY",
  "run `dshd login NAME`, for {}": "运行 `dshd login NAME`，NAME 可以是 {}",
  "for any chat-completions server, set DSHD_BASE_URL (ending in /v1), DSHD_MODEL and, if needed, DSHD_API_KEY":
    "对任意 chat-completions 服务器，设置 DSHD_BASE_URL（以 /v1 结尾）、DSHD_MODEL，必要时还有 DSHD_API_KEY",
  "for a model on this machine, run `dshd local`, or give `--model ollama/NAME` (or llamacpp, lmstudio, vllm)":
    "对本机的模型，运行 `dshd local`，或指定 `--model ollama/NAME`（也可以是 llamacpp、lmstudio、vllm）",
  "No model is chosen. Give `{}`, or set DSHD_MODEL to that":
    "尚未选择模型。请指定 `{}`，或把 DSHD_MODEL 设为它",
  "`dshd models` lists them": "`dshd models` 可列出它们",
  "`dshd models` lists those that are set up": "`dshd models` 可列出已设置的提供方",
  "DSHD_BASE_URL is set, but DSHD_MODEL is not": "已设置 DSHD_BASE_URL，但未设置 DSHD_MODEL",
  "DSHD_MODEL is set, so new sessions use that model": "已设置 DSHD_MODEL，新会话将使用该模型",
  "there is no provider `{}`": "没有提供方 `{}`",
  "`{}` names no model": "`{}` 没有指定模型",
  "write PROVIDER/MODEL": "请写作 PROVIDER/MODEL",
  "`{}` has no model `{}`": "`{}` 没有模型 `{}`",
  "`{}` does not list `{}`, so a request may fail": "`{}` 未列出 `{}`，请求可能失败",
  "`{}` cannot be the name of a model": "`{}` 不能用作模型名称",
  "`{}` lists no model to try the key with": "`{}` 没有列出可用来验证密钥的模型",
  "`{}` cannot name a provider": "`{}` 不能用作提供方名称",
  "use a word with no slash": "请使用不含斜杠的名称",
  "there is no effort `{}`": "没有思考强度 `{}`",
  "`{}` has no key": "`{}` 没有密钥",
  "`{}` has no key for {}, since {} is for {}": "`{}` 没有用于 {} 的密钥，因为 {} 是用于 {} 的",
  "`{}` has no address": "`{}` 没有地址",
  "`{}` has another address now": "`{}` 的地址已经变了",
  "`{}` also needs your endpoint": "`{}` 还需要你的端点地址",
  "set {}, or run `{}`": "请设置 {}，或运行 `{}`",
  "run `{}`": "请运行 `{}`",
  "check `{}` in the config of `llm`": "请检查 `llm` 配置中的 `{}`",
  "check {}_KEY": "请检查 {}_KEY",
  "that is not a key": "这不是密钥",
  "a key is one word of ASCII": "密钥是一串不含空格的 ASCII 字符",
  "nothing was stored": "未保存任何内容",
  "nothing was removed": "未移除任何内容",
  "the stored key stays, since no model answered with the new one":
    "没有模型用新密钥作出应答，因此保留已存的密钥",
  "{} is set, and goes before the stored key": "已设置 {}，它优先于已存的密钥",
  "`{}` in the config of `llm` goes before the stored key": "`llm` 配置中的 `{}` 优先于已存的密钥",
  "unset it": "请取消该变量",
  "remove it": "请将它删除",
  "the address": "地址",
  "another address needs a key of its own": "另一个地址需要它自己的密钥",
  "it must be a whole URL, such as {}": "必须是完整的 URL，例如 {}",
  "the address must not hold a password or `{}`": "地址中不能含有密码或 `{}`",
  "give the key when it is asked for": "请在密钥一栏填写密钥",
  "cannot reach {}": "无法连接 {}",
  "check the base URL, and that the server is running": "请检查基础 URL，并确认服务器正在运行",
  "check the base URL, which mostly ends in /v1, since {} answered {}":
    "{} 返回了 {}，请检查基础 URL（通常以 /v1 结尾）",
  "check the base URL, since the server sent this": "请检查基础 URL，服务器返回的是",
  "{} has moved to {}": "{} 已迁移到 {}",
  "correct the base URL": "请更正基础 URL",
  "no answer came in {}": "{} 内没有应答",
  "check the address and your network, or raise `check_ms` in the config of `llm`":
    "请检查地址和网络，或调高 `llm` 配置中的 `check_ms`",
  "no whole answer came in {} (`deadline_ms`)": "{} 内没有收到完整的应答（`deadline_ms`）",
  "the server was silent for {} (`idle_ms`)": "服务器 {} 没有响应（`idle_ms`）",
  "the connection broke": "连接中断",
  "the stream ended before the reply did": "回复尚未结束，数据流就中断了",
  "the reply was empty": "回复为空",
  "gave up after {} attempts": "尝试 {} 次后已放弃",
  "the server asks for a wait of {} s": "服务器要求等待 {} 秒",
  "choose one of `dshd models` with --model or /model": "请用 --model 或 /model 从 `dshd models` 中选择一个",
  "the request is too long for the model: /compact the history, or choose another /model":
    "请求对该模型来说过长：请用 /compact 压缩历史，或用 /model 换一个模型",
  "the account is out of credit: add some or raise its budget, or choose another /model":
    "账户余额不足：请充值或提高预算，或用 /model 换一个模型",
  "this is a rate limit: wait a while, or choose another /model":
    "触发了速率限制：请稍等，或用 /model 换一个模型",
  "the plan's quota is used up: wait until it is renewed, or choose another /model":
    "套餐额度已用完：请等待额度恢复，或用 /model 换一个模型",
  "the request has more tokens than the plan allows in a minute: raise the plan, or choose another /model":
    "请求的 token 数超过了套餐每分钟的限额：请升级套餐，或用 /model 换一个模型",
  "the request has too many bytes for the server or its proxy: raise that limit, or /compact the history":
    "请求的字节数超过了服务器或其代理的限制：请提高该限制，或用 /compact 压缩历史",
  "the limit of output tokens is too high: set a lower `max_tokens` for the model":
    "输出 token 的上限过高：请为该模型设置更低的 `max_tokens`",
  "the server refuses the images: /compact the history, or /rewind to before them":
    "服务器拒绝这些图片：请用 /compact 压缩历史，或用 /rewind 回到它们之前",
  "the server refuses a tool's definition: disable that tool, or choose another /model":
    "服务器拒绝某个工具的定义：请停用该工具，或用 /model 换一个模型",
  "the provider's content filter refused it: /rewind to before that content, or choose another /model":
    "提供方的内容过滤器拒绝了请求：请用 /rewind 回到该内容之前，或用 /model 换一个模型",
  "the server refuses a setting: check /effort, and the model's `body`, `omit` and `options`":
    "服务器拒绝某项设置：请检查 /effort，以及模型的 `body`、`omit` 和 `options`",
  "if this repeats, /compact the history, /rewind to an earlier turn, or choose another /model":
    "若反复出现，请用 /compact 压缩历史、用 /rewind 回到更早的一轮，或用 /model 换一个模型",
};
