// The descriptions of config fields, for the built-in plugins from a to m.

export const descriptions: Record<string, string> = {
  // agent-loop
  "How many read-only calls of one step run together.": "同一步中可同时运行的只读调用数。",
  "The share of the model's window at which `agent/crowded` is emitted.":
    "模型窗口的占用达到这个比例时，发出 `agent/crowded` 事件。",
  "How often one step's request is sent again after room was made, or a listener has fixed the cause of its failure. Listeners that limit themselves, as `repairs` does, are not counted.":
    "腾出空间或监听器排除失败原因之后，一步的请求最多重发几次。像 `repairs` 那样自行限次的监听器不计入。",
  // agents
  "The preset of a session that names none.": "会话未指定预设时使用的预设。",
  "The permission of a session that names none.": "会话未指定权限时使用的权限。",
  "The session's directory and a temp directory.": "会话的目录和一个临时目录。",
  "How often one step is picked up after a fault, before its turn is closed with an error.":
    "一步在故障后最多恢复几次；超过后该轮以错误结束。",
  "How long a session that closes waits for the listeners of `agent/turn-ended`.":
    "会话关闭时，等待 `agent/turn-ended` 的监听器多久。",
  // approval
  "The entries that may answer questions, besides the clients of the socket.":
    "除套接字的客户端外，还可以回答问题的条目。",
  "How long a frontend whose connection broke still counts as attached.":
    "连接中断的前端在多长时间内仍算作已连接。",
  "How long a question stays open after its last frontend has left.": "最后一个前端离开后，问题保留多久。",
  "A larger question is refused, since nothing may be cut from what the user approves.":
    "更大的问题会被拒绝，因为用户要批准的内容不能有任何删节。",
  // btw
  "The config of a plugin that has none.": "没有配置项的插件的配置。",
  // chat-completions
  "The most history that is kept, over all sessions. What is dropped is fetched again.":
    "所有会话合计最多保留多少历史。被丢弃的部分会重新获取。",
  "The most that a server may send for one reply.": "服务器为一条回复最多可发送多少数据。",
  "How long a connection may take to open.": "建立连接最多可用多久。",
  "Deltas that arrive within this time are passed on together.": "在这段时间内到达的增量会合并转发。",
  // claude
  "Whether to follow the files in `~/.claude`. Left out, you are asked once.":
    "是否采用 `~/.claude` 中的文件。不填则询问你一次。",
  "What the hooks of `~/.claude` and of Claude Code's plugins run under. The default is the session's.":
    "`~/.claude` 和 Claude Code 插件的钩子以何种权限运行。默认与会话相同。",
  "What the model's tools may change, from the narrowest to the widest.":
    "模型的工具可以改动的范围，从最窄到最宽。",
  // compaction
  "The model that summarises. Left out, the session's.": "用于总结的模型。不填则用会话的模型。",
  "The share of the window that holds the newest messages, which stay as they are.":
    "窗口中留给最新消息的比例，这些消息保持原样。",
  "How much of each call and result the summariser sees.": "总结时，每次调用及其结果最多提供多少内容。",
  "The summary's length, at most. A small window lowers it.": "摘要的最大长度。窗口较小时会降低。",
  // fs
  "The largest file that is read or edited whole. A larger one can still be read by lines.":
    "可整体读取或编辑的最大文件。更大的文件仍可按行读取。",
  "A search leaves a file at a line that is longer than this.":
    "搜索遇到比这更长的行时，就不再继续搜索该文件。",
  // gateway
  "The IP address to listen on. Any but a loopback address needs `certificate_file` and `key_file`.":
    "监听的 IP 地址。回环地址以外的地址都需要 `certificate_file` 和 `key_file`。",
  "0 takes a free one, and the same again after a restart.": "0 表示使用空闲端口，重启后仍用同一个。",
  "The certificate for TLS and its chain, in PEM.": "TLS 证书及其证书链，PEM 格式。",
  "The certificate's private key, in PEM.": "证书的私钥，PEM 格式。",
  "The names by which clients reach it, besides `localhost` and its IP address.":
    "除 `localhost` 和它的 IP 地址外，客户端访问它所用的名称。",
  "The web pages that may open a WebSocket, such as `https://app.example.com`.":
    "可以打开 WebSocket 的网页，例如 `https://app.example.com`。",
  "What passes one of these is refused with `LIMIT`.": "超过其中任何一项都会以 `LIMIT` 拒绝。",
  "The params of one request, or of all in a batch.": "单个请求的参数，或一批请求的全部参数。",
  "One result, one item of a stream, or all results of a batch.":
    "单个结果、流中的一项，或一批请求的全部结果。",
  "The calls in one batch.": "一批中的调用数。",
  "The connections that have shown a token.": "已出示令牌的连接数。",
  "The unanswered calls of one connection.": "一个连接上尚未应答的调用数。",
  "The subscriptions of one connection.": "一个连接上的订阅数。",
  "The calls of one token, over all its connections.": "一个令牌在其所有连接上的调用数。",
  "The requests from one address that have no valid token.": "来自同一地址且没有有效令牌的请求数。",
  "How long a client may take to send a request, or leave a ping unanswered.":
    "客户端发送请求或回应 ping 最多可用多久。",
  // gguf
  "The path of `llama-server`. Left out, the one that `dshd local` found.":
    "`llama-server` 的路径。不填则用 `dshd local` 找到的那个。",
  'More arguments for it, such as `["--threads", "4"]`.': '传给它的更多参数，例如 `["--threads", "4"]`。',
  "How long it may take to load a model.": "加载模型最多可用多久。",
  // goal
  "The rounds of a goal that names no number.": "目标未指定轮次时的轮次数。",
  "The most that the model may ask for.": "模型最多可以要求的轮次数。",
  // history-guard
  "Commands that run unasked, with `*` and `?`. Each command of a line is matched by itself.":
    "无需询问即可运行的命令，可用 `*` 和 `?`。一行中的每条命令单独匹配。",
  "Also ask in a session that has the permission `full`.": "在权限为 `full` 的会话中也询问。",
  // hooks
  "JSON files with a `hooks` object. Edits take effect at once.":
    "含有 `hooks` 对象的 JSON 文件。修改立即生效。",
  "Such an object itself.": "直接写出的这种对象。",
  "For the hooks of those two: what `${NAME}` stands for. Commands get them as variables too.":
    "用于以上两项的钩子：`${NAME}` 代表什么。命令也会得到这些变量。",
  "Hooks that another plugin has read, and reported on.": "已由其他插件读取并报告过的钩子。",
  "Where the user edits them.": "用户编辑它们的位置。",
  "Its `Stop` hooks are `SubagentStop` hooks.": "它的 `Stop` 钩子视为 `SubagentStop` 钩子。",
  "An object of hooks by event.": "按事件组织的钩子对象。",
  "What `${NAME}` stands for. Commands get them as variables too.":
    "`${NAME}` 代表什么。命令也会得到这些变量。",
  "The project that has the file. Its commands run there.": "该文件所属的项目。它的命令在那里运行。",
  "Paths that the agent's commands may not change, and these hooks may.":
    "智能体的命令不可改动、而这些钩子可以改动的路径。",
  "What the commands run under. The default is the session's, since the model may be able to edit what a hook runs.":
    "命令以何种权限运行。默认与会话相同，因为模型也许能修改钩子所运行的内容。",
  "The only URLs that hooks may call, with `*`. Left out, any.":
    "钩子只能调用这些 URL，可用 `*`。不填则不限。",
  "The only variables that their headers may have. Left out, those that each hook allows.":
    "它们的请求头只能使用这些变量。不填则以各钩子允许的为准。",
  "For a hook that has no `timeout`. Left out, as in Claude Code.":
    "用于没有 `timeout` 的钩子。不填则与 Claude Code 相同。",
  "How often hooks may keep one turn going, or wake the agent after one prompt.":
    "钩子最多可让一轮继续几次，或在一条提示之后唤醒智能体几次。",
  "How much of a hook's output is read.": "钩子的输出最多读取多少。",
  "How long a question waits before `Notification` hooks run.": "问题等待多久后运行 `Notification` 钩子。",
  "The same for a session whose turn has ended.": "同上，用于一轮已经结束的会话。",
  // images
  "An image is scaled down until its longer side and its file are within these two.":
    "图片会被缩小，直到长边和文件大小都不超过这两项。",
  "An image with more pixels is refused.": "像素更多的图片会被拒绝。",
  // instructions
  "Of each group, the first name that a directory has is read.": "每组名称中，读取目录里存在的第一个。",
  "Folders of Markdown files. One with `paths` in its front matter is given once a matching file is touched.":
    "存放 Markdown 文件的文件夹。front matter 中带 `paths` 的文件，在涉及匹配的文件时才会提供。",
  "Those of `names` and `rules` that are also read in the directories above the project.":
    "`names` 和 `rules` 中，也会在项目的上级目录里读取的那些。",
  "Files and folders outside a project that its instructions may import or link to.":
    "项目之外、可被其指令导入或链接的文件和文件夹。",
  "For the files of the prompt together, and for those that one touched file brings. The project's are cut before the user's.":
    "提示词中各文件的总大小，以及涉及一个文件时带入的文件的大小。先截断项目的，再截断用户的。",
  "How long a turn waits for each look at git's state. With 0, the model is not told of git.":
    "每次查看 git 状态时，一轮最多等待多久。设为 0 则不向模型提供 git 信息。",
  // llm
  "The default model, as `PROVIDER/MODEL`.": "默认模型，写作 `PROVIDER/MODEL`。",
  "By name. A table changes the built-in provider of its name, such as `deepseek`, or `env`, which is the server at `DSHD_BASE_URL`.":
    "按名称列出。与内置提供方同名的表会修改该提供方，例如 `deepseek`，或 `env`（即 `DSHD_BASE_URL` 处的服务器）。",
  "A server, and the settings of its models.": "一个服务器，及其模型的设置。",
  "The wire format: `chat-completions` (the default), `messages`, `responses`, or a plugin's.":
    "接口格式：`chat-completions`（默认）、`messages`、`responses`，或插件提供的格式。",
  "Such as `http://localhost:8080/v1`.": "例如 `http://localhost:8080/v1`。",
  "The session's variable that, if it is set, replaces `base_url`. The provider's key goes there too.":
    "会话中的这个变量若已设置，就取代 `base_url`。提供方的密钥也会发往那里。",
  "The session's variable that holds the key.": "会话中存放密钥的变量。",
  "The model to use if none is named.": "未指定模型时使用的模型。",
  "What differs from its provider's settings.": "与其提供方的设置不同之处。",
  "In tokens.": "以 token 计。",
  "The limit of output tokens.": "输出 token 的上限。",
  "The effort, unless the session chooses one.": "思考强度；会话另有选择时以会话为准。",
  "False for a model that takes only text.": "只接受文本的模型设为 false。",
  "For a million tokens.": "每百万 token 的价格。",
  "Left out, these two cost the same as `input`.": "不填则这两项的价格与 `input` 相同。",
  "Fields to lay over those of each request.": "覆盖到每个请求上的字段。",
  "Fields to leave out of each request.": "从每个请求中去掉的字段。",
  "For the adapter.": "供适配器使用。",
  "Models, as `PROVIDER/MODEL`. When the one in use stays down, the next takes over for the turn.":
    "模型列表，写作 `PROVIDER/MODEL`。正在使用的模型持续不可用时，由下一个接替本轮。",
  "How often a request is sent again after a passing fault.": "遇到暂时性故障后，请求最多重发几次。",
  "The wait before the first retry. It doubles, up to `longest_retry_ms`.":
    "第一次重试前的等待时间。之后逐次加倍，直到 `longest_retry_ms`。",
  "A server's `Retry-After` is obeyed up to this. A longer one fails the request.":
    "服务器的 `Retry-After` 不超过此值时照办；更长则请求失败。",
  "How long a server may be silent.": "服务器最多可以多久没有响应。",
  "How long a whole reply may take.": "一条完整回复最多可用多久。",
  "How long a server may take to list its models.": "服务器列出模型最多可用多久。",
  "How long a model may take to answer the check of `dshd doctor` or of a login. A local server gets four times as long, since it may have to load the model.":
    "模型应答 `dshd doctor` 或登录时的检查最多可用多久。本地服务器可能需要加载模型，因此有四倍的时间。",
  // loop-guard
  "The most steps in one turn.": "一轮最多的步数。",
  "The model is nudged when this many steps in a row have had the same calls and the same results.":
    "连续这么多步的调用和结果都相同时，提醒模型。",
  "The turn fails after this many such steps, unless they wait for something. 0 is no limit.":
    "这样的步数达到此值时该轮失败，除非它们在等待某件事。0 表示不限。",
  // mcp
  "By name.": "按名称列出。",
  "How to reach a server: by `command` or by `url`.": "如何连接服务器：通过 `command` 或 `url`。",
  "What the `url` speaks. Left out, streamable HTTP is tried, and then `sse`.":
    "`url` 使用的传输方式。不填则先尝试 Streamable HTTP，再尝试 `sse`。",
  "Streamable HTTP.": "Streamable HTTP（可流式传输的 HTTP）。",
  "HTTP with server-sent events, of the revision 2024-11-05.":
    "使用服务器发送事件的 HTTP，对应 2024-11-05 版协议。",
  "A shell command that prints further headers as a JSON object. It runs before each connection.":
    "一条 shell 命令，以 JSON 对象输出更多请求头。每次连接前运行。",
  "How to log in, if the server asks for that.": "服务器要求登录时，如何登录。",
  "Of a client that you registered with the authorization server. Left out, dshd registers one.":
    "你在授权服务器注册的客户端的 ID。不填则由 dshd 注册一个。",
  "The https URL of a client ID metadata document, for an authorization server that takes those.":
    "客户端 ID 元数据文档的 https URL，用于接受这种文档的授权服务器。",
  "The port in `http://localhost:PORT/callback`. Left out, any free one.":
    "`http://localhost:PORT/callback` 中的端口。不填则用任意空闲端口。",
  "The only scopes to ask for, with spaces between them. Left out, those that the server names.":
    "只申请这些授权范围，以空格分隔。不填则用服务器指定的。",
  "Where the authorization server's metadata is, if the server does not say so correctly.":
    "授权服务器元数据的位置，用于服务器未正确给出的情况。",
  "The user logs in with a browser. It is the default.": "用户通过浏览器登录。这是默认方式。",
  "dshd logs in by itself, as the client.": "dshd 以客户端的身份自行登录。",
  "For `client-credentials`, in the place of a secret: a P-256 or RSA key as PEM.":
    "用于 `client-credentials`，代替 secret：PEM 格式的 P-256 或 RSA 密钥。",
  "The newest revision of the protocol to speak. Left out, both kinds of handshake are tried.":
    "使用的最新协议版本。不填则两种握手方式都会尝试。",
  "It starts with `initialize`, as all older ones do.": "它以 `initialize` 开始，与所有更早的版本相同。",
  "In place of the entry's `call_ms`.": "取代条目的 `call_ms`。",
  "With `true`, the model always sees its tools whole, and not in the index.":
    "设为 `true` 时，模型总能看到它的完整工具，而不是只在索引中看到。",
  "Whether it is told the session's directories. Left out, it is unless its config names a directory.":
    "是否把会话的目录告诉它。不填则告诉，除非它的配置指定了目录。",
  "If present, the only tools that are offered. These three lists take patterns with `*`.":
    "若填写，则只提供这些工具。这三个列表都可用带 `*` 的模式。",
  "Tools that are not offered.": "不提供的工具。",
  "Tools whose calls the user approves one by one.": "每次调用都需用户批准的工具。",
  "More servers, in the form of a file's `mcpServers`. A name in `servers` wins.":
    "更多服务器，格式与文件中的 `mcpServers` 相同。同名时以 `servers` 为准。",
  "JSON files with servers. A name in one of the keys above, or in a later file, wins.":
    "含有服务器的 JSON 文件。同名时以上面各项或靠后的文件为准。",
  "The names of servers to leave out.": "要排除的服务器的名称。",
  "They win over the environment in `${NAME}`, and the servers' commands get them.":
    "在 `${NAME}` 中优先于环境变量，服务器的命令也会得到它们。",
  "Where servers run. The default is the session's directory for an entry of a session, and otherwise the user's home.":
    "服务器运行的目录。会话的条目默认用会话的目录，否则用用户的主目录。",
  "Run the servers in the session's sandbox. It is for an entry of a session.":
    "在会话的沙箱中运行服务器。用于会话的条目。",
  "For this long after the start, a turn waits for a server whose tools are not known yet.":
    "启动后的这段时间内，一轮会等待工具尚未知晓的服务器。",
  "How long a server may take to start and to list what it has.": "服务器启动并列出其内容最多可用多久。",
  "How long a call may take, without the time that it waits for the user.":
    "一次调用最多可用多久，不含等待用户的时间。",
  "How often a server is tried again by itself. After that, only a call or a new turn does it.":
    "自动重连服务器的次数。此后只有调用或新的一轮才会重连。",
  "The wait before the first of those. It doubles.": "第一次重连前的等待时间。之后逐次加倍。",
  "How long a server has to end after the end of its input.": "输入结束后，服务器须在多久之内退出。",
  "A longer description, or text of instructions, is cut, and says so.":
    "更长的描述或指令文本会被截断，并加以注明。",
};
