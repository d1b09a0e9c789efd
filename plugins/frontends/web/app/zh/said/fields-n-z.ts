// The descriptions of config fields, for the built-in plugins from n to z.

export const descriptions: Record<string, string> = {
  // notes
  "A relative folder is in dshd's home.": "相对路径的文件夹位于 dshd 的主目录中。",
  "The size of one note.": "一条笔记的大小。",
  "How many notes a project may have, and how many may be shared.":
    "一个项目最多可有多少条笔记，以及最多可共享多少条。",
  // persona
  "`identity` and `text` may have the prompt's `{{variables}}`.":
    "`identity` 和 `text` 中可以使用提示词的 `{{variables}}`。",
  "Replaces the first section, which tells the model what it is.": "取代第一节，即告诉模型它是什么的那一节。",
  "A section that follows the first.": "紧随第一节之后的一节。",
  "By a tool's name, how the model is shown it.": "按工具名称，设定如何向模型展示它。",
  "Replaces the tool's own.": "取代工具自己的描述。",
  "If either is set, the model is shown only these arguments, and those that the tool itself requires.":
    "两者中设置了任何一个，模型就只看到这些参数和工具本身必需的参数。",
  "Told once to a model that ends its turn after a wrong call, or with a call's JSON in its text.":
    "模型在错误的调用之后结束一轮，或把调用的 JSON 写进文本时，向它提醒一次。",
  // plan-mode
  "The tools that run in plan mode although they are not read-only, with `*` and `?`. They must change files only through the sandbox, which is read-only then.":
    "虽非只读、却可在计划模式下运行的工具，可用 `*` 和 `?`。它们只能通过沙箱改动文件，而此时沙箱是只读的。",
  // pruning
  "A result with more characters keeps only its head and its tail.": "字符更多的结果只保留开头和结尾。",
  "The share of the window that holds the newest messages, which are left alone.":
    "窗口中留给最新消息的比例，这些消息不会被改动。",
  // ptc
  "For a whole run. Waiting for an approval does not count.": "整次运行的时限。等待批准的时间不计入。",
  "How many read-only calls run together.": "可同时运行的只读调用数。",
  "How long a program may compute. Waiting for its calls does not count.":
    "程序最多可计算多久。等待调用的时间不计入。",
  "For the program's own data, and again for the arguments of the calls that it has open.":
    "程序自身数据的上限；未完成调用的参数另有同样的上限。",
  "How much it may print.": "它最多可输出多少。",
  "How many calls it may make.": "它最多可调用多少次。",
  // remote
  'A command that runs its further arguments on the other machine, such as `["ssh", "HOST"]`.':
    '一条命令，能在另一台机器上运行其后的参数，例如 `["ssh", "HOST"]`。',
  "The executable there.": "那边的可执行文件。",
  "The directory to work in there. The default is the session's.": "那边的工作目录。默认与会话相同。",
  "How long the far side may take to greet. A link that is silent for twice as long is given up.":
    "对端发出问候最多可用多久。连接无响应达两倍时长即被放弃。",
  "As the config of `fs`.": "与 `fs` 的配置相同。",
  "As the config of `subprocess`.": "与 `subprocess` 的配置相同。",
  "How long a command has between TERM and KILL.": "从 TERM 到 KILL 之间留给命令多久。",
  "Variables that name a cache, each with the cache's usual place, or `\"\"` for one that counts only if it is set. Commands change only a copy of each, as they do of the home's dot directories.":
    '指定缓存位置的变量，各带该缓存的通常位置；`""` 表示仅在变量已设置时才算。命令只改动各缓存的副本，与主目录中以点开头的目录一样。',
  "A project's copies of the caches are removed when it has not been used for this many days.":
    "项目这么多天未使用后，删除它的缓存副本。",
  "How this machine enforces the policy of the `sandbox` entry.": "本机如何执行 `sandbox` 条目的策略。",
  "Use no newer Landlock ABI than this. 0 turns Landlock off.":
    "不使用比此更新的 Landlock ABI。0 表示关闭 Landlock。",
  "Whether dshd may make mount namespaces itself.": "dshd 是否可以自行创建挂载命名空间。",
  "Where Landlock cannot tell Unix sockets apart, allow all but those in hidden paths, and not only the writable.":
    "在 Landlock 无法区分 Unix 套接字时，允许隐藏路径以外的全部套接字，而不只是可写的那些。",
  "The absolute path of bubblewrap. It is not looked for on PATH, where a command might put another.":
    "bubblewrap 的绝对路径。不会在 PATH 中查找，因为命令可能在那里放入别的程序。",
  "How many levels of the session's directory are searched for `hidden_names` and `secret_names`.":
    "在会话目录的多少层中查找 `hidden_names` 和 `secret_names`。",
  "How long that search holds. The first level is searched before each command.":
    "该查找的结果在多久内有效。第一层在每条命令之前都会查找。",
  // review
  "The model that reviews. Left out, the session's.": "用于审阅的模型。不填则用会话的模型。",
  "The reviewer reads a larger diff in parts. A small window lowers it.":
    "更大的差异会分段阅读。窗口较小时会降低。",
  // rewind
  "Patterns as in .gitignore, for what is left out besides what git ignores.":
    "与 .gitignore 相同的模式，指定除 git 忽略的内容外还要排除什么。",
  "A larger file is left out.": "更大的文件会被排除。",
  "With more new and changed files or bytes than these, there is no snapshot.":
    "新增和改动的文件数或字节数超过这些值时，不做快照。",
  "Past this size, a directory's oldest snapshots are removed.": "超过此大小后，删除该目录最旧的快照。",
  "A snapshot copies so many bytes of new git objects, and makes hard links to the rest.":
    "快照最多复制这么多字节的新 git 对象，其余用硬链接。",
  "For one snapshot or diff.": "一次快照或差异比较的时限。",
  "A directory's snapshots are removed when it has had none for so long.":
    "一个目录这么久没有新快照时，删除它的快照。",
  "Where git is looked for. It runs outside the sandbox, so name no folder that the model can write.":
    "查找 git 的位置。它在沙箱之外运行，因此不要填写模型可写的文件夹。",
  "The executable where the files are. Set it only if another program than dshd provides `subprocess`.":
    "文件所在机器上的可执行文件。仅当 `subprocess` 由 dshd 以外的程序提供时才需设置。",
  // rules
  "Calls that never run.": "永不运行的调用。",
  "The tool's name, with `*` and `?`.": "工具的名称，可用 `*` 和 `?`。",
  "Such patterns for its arguments. All must match.": "用于其参数的同类模式。必须全部匹配。",
  "Patterns for a file that it reads, with the wildcards of `.gitignore`.":
    "它所读文件的模式，通配符与 `.gitignore` 相同。",
  "The same for a file that it changes. If there are both, one of them must match.":
    "同上，用于它改动的文件。两者都有时，须匹配其一。",
  "Patterns for the host of its URL: `example.com`, `*.example.com`.":
    "其 URL 主机的模式：`example.com`、`*.example.com`。",
  "It holds only in a session that has this permission.": "仅在具有此权限的会话中生效。",
  "A session may lack the tool or the argument, so that is not taken for a typo.":
    "会话可以没有该工具或参数，这不会被当作拼写错误。",
  "For the model if the call is denied, and for the user if they are asked.":
    "调用被拒绝时告诉模型，询问时告诉用户。",
  "Calls that the user approves one by one.": "需要用户逐一批准的调用。",
  "Calls that get the wider permission that they ask for, unless the session is read-only.":
    "可直接获得所申请的更大权限的调用，只读会话除外。",
  "A tool that one of these names runs only the calls that they cover.":
    "被这些规则点名的工具，只能运行它们涵盖的调用。",
  // sandbox
  "Whether commands may use the network, loopback included.": "命令是否可以使用网络，包括回环地址。",
  "If set, the only hosts that commands reach without a question: names, addresses, `*.DOMAIN` or `*`.":
    "若设置，命令无需询问就能访问的主机仅限这些：名称、地址、`*.DOMAIN` 或 `*`。",
  "What `workspace-write` may change besides the session's directory and its temp directory.":
    "除会话目录及其临时目录外，`workspace-write` 还可以改动什么。",
  "What stays unchanged, even within a writable path.": "即使位于可写路径之内也不可改动的内容。",
  "What can be neither read nor changed. dshd's home always is.":
    "既不能读取也不能改动的内容。dshd 的主目录始终如此。",
  "The names of such files in the session's directory and beneath it, with `*` and `?`.":
    "会话目录及其子目录中此类文件的名称，可用 `*` 和 `?`。",
  "The names of the files whose secret values are replaced with placeholders, with `*` and `?`.":
    "这些名称的文件中的机密值会被占位符替换，可用 `*` 和 `?`。",
  "The paths of more such files.": "更多此类文件的路径。",
  "The names of the variables that commands do not get, with `*` and `?`, in either case.":
    "不提供给命令的变量的名称，可用 `*` 和 `?`，不区分大小写。",
  "Exceptions to `secret_variables`.": "`secret_variables` 的例外。",
  "The cap on one spill file.": "单个溢出文件的大小上限。",
  "How many of a session's spill files are kept.": "一个会话保留多少个溢出文件。",
  "An unused temp directory is removed after this many days.": "未使用的临时目录在这么多天后删除。",
  // sessions
  "How long an unused session stays in memory.": "未使用的会话在内存中保留多久。",
  "A page of events or messages ends with the one that passes this size.":
    "一页事件或消息在超过此大小的那一条处结束。",
  "All the input that waits in one session.": "一个会话中等待处理的全部输入。",
  // skills
  "Where `NAME/SKILL.md` is looked for, in the project and in the user's home. The first wins.":
    "在项目和用户主目录的哪些位置查找 `NAME/SKILL.md`。靠前的优先。",
  "Where `NAME.md` is looked for, in the project.": "在项目的哪些位置查找 `NAME.md`。",
  "A larger file is reported, and left out.": "更大的文件会被报告并排除。",
  "A description is cut to this in the prompt.": "提示词中的描述会被截到此长度。",
  "The size of the list in the prompt. Names get the room first, and then descriptions.":
    "提示词中列表的大小。空间先给名称，再给描述。",
  // store-jsonl
  "The folder of the logs. A relative one is in dshd's home.":
    "日志所在的文件夹。相对路径位于 dshd 的主目录中。",
  // store-sqlite
  "The folder of the database. A relative one is in dshd's home.":
    "数据库所在的文件夹。相对路径位于 dshd 的主目录中。",
  "How long to wait for another daemon's write.": "等待另一个守护进程写入多久。",
  // subagents
  "How many levels of subagents a session may have beneath it.": "一个会话之下最多可有多少层子智能体。",
  "How many of one agent's subagents work at once.": "一个智能体最多有多少个子智能体同时工作。",
  "How many tasks one agent may hand out in its life.": "一个智能体总共最多可分派多少个任务。",
  "The message with a background subagent's result is cut to this.":
    "带有后台子智能体结果的消息会被截到此大小。",
  "What an alias means, for an agent type or a call that asks for it: a model, a pattern with `*` for the newest that a provider has, or `inherit`. `haiku`, `sonnet`, `opus` and `fable` are patterns for Claude's.":
    "智能体类型或调用所用别名的含义：一个模型、带 `*` 的模式（表示提供方最新的那个），或 `inherit`。`haiku`、`sonnet`、`opus` 和 `fable` 是 Claude 模型的模式。",
  // system-prompt
  "A section of your own, after the plugins'.": "你自己的一节，位于各插件的内容之后。",
  "Further `{{variables}}`, beside `cwd`, `date`, `permission`, `preset` and `session`.":
    "除 `cwd`、`date`、`permission`、`preset` 和 `session` 之外的更多 `{{variables}}`。",
  "The size of the list of agents. Past it their descriptions are cut, and then their names.":
    "智能体列表的大小。超过后先截断描述，再截断名称。",
  // telemetry
  "The collector's OTLP/HTTP address, such as `http://localhost:4318`.":
    "收集器的 OTLP/HTTP 地址，例如 `http://localhost:4318`。",
  "How long the collector may take.": "收集器最多可用多久。",
  // titles
  "The model that writes titles. Left out, the session's.": "拟标题的模型。不填则用会话的模型。",
  "The longest title. An input within this length is its own.":
    "标题的最大长度。不超过此长度的输入直接用作标题。",
  "The wait after the turn. A session that has closed by then, as that of `dshd run`, costs no request.":
    "一轮结束后的等待时间。届时已关闭的会话（如 `dshd run` 的）不会产生请求。",
  // tool-ask
  "The most questions in one call.": "一次调用最多的问题数。",
  // tool-bash
  "The shell and its arguments. The command follows them.": "shell 及其参数。命令跟在它们之后。",
  "For a call that names no time-out. A job has none unless its call names one.":
    "用于未指定超时的调用。后台任务没有超时，除非其调用指定了。",
  "Kill a command at its time-out. Otherwise it goes on as a job.":
    "超时即终止命令。否则它会作为后台任务继续运行。",
  "Longer output becomes its head, its tail and the path of a spill file.":
    "更长的输出只保留开头、结尾和溢出文件的路径。",
  "How many jobs one agent may have running.": "一个智能体最多可同时运行多少个后台任务。",
  "How many turns in a row the ends of jobs may start. Further notices wait for the next turn.":
    "后台任务的结束最多可连续触发多少轮。之后的通知等到下一轮。",
  // tool-creator
  "Patterns for the methods that the agent's plugins may call. Those that write or run something take a `permission` on trust, so granting one lets a plugin out of the sandbox.":
    "智能体的插件可调用的方法的模式。会写入或运行东西的方法不核实传入的 `permission`，因此授予这类方法就等于让插件离开沙箱。",
  "Patterns for the keys of the scope's data that they may read. `env` and `plugins` hold secrets.":
    "它们可读取的作用域数据的键的模式。`env` 和 `plugins` 含有机密。",
  "Patterns for the events that they may listen to.": "它们可监听的事件的模式。",
  "Patterns for the points that they may contribute to. `models` and `catalogs` are sent keys.":
    "它们可贡献的扩展点的模式。`models` 和 `catalogs` 会收到密钥。",
  "How many plugins one session may try at a time.": "一个会话最多可同时试用多少个插件。",
  "How many of a plugin's last log lines the agent is shown.": "向智能体显示插件日志的最后多少行。",
  // tool-editor
  "What one `read` shows at most.": "一次 `read` 最多显示多少。",
  "The diff that is logged for frontends is cut to this.": "为前端记录的差异会被截到此大小。",
  "How long a change waits for a language server's errors, before it and again after it. 0 turns all checks off.":
    "改动前后各等待语言服务器的错误多久。0 表示关闭所有检查。",
  // tool-lsp
  "Servers of your own. They are tried before the known ones, and replace one of the same name.":
    "你自己的服务器。它们先于已知的服务器被尝试，并取代同名的那个。",
  "It speaks on standard input and output.": "它通过标准输入和输出通信。",
  "The protocol's language id, by file extension.": "按文件扩展名给出协议的语言 ID。",
  "Variables for it alone. It inherits no secret, and code of the workspace that it runs can read these.":
    "仅供它使用的变量。它不继承任何机密；它运行的工作区代码可以读到这些变量。",
  "Its `initializationOptions`.": "它的 `initializationOptions`。",
  "How many places or diagnostics are shown.": "显示多少个位置或诊断。",
  "A server counts as done once it has been silent for this long after a change.":
    "改动之后，服务器这么久没有动静即视为已完成。",
  "How long a call waits for a server to index, or to publish diagnostics.":
    "一次调用等待服务器建立索引或发布诊断多久。",
  // tool-search
  "Of a longer line, the part around the match is shown.": "更长的行只显示匹配处附近的部分。",
  // tool-shell
  "A shell that takes bash's syntax on its standard input.": "从标准输入接受 bash 语法的 shell。",
  "For a call that names no time-out.": "用于未指定超时的调用。",
  // tool-terminal
  "For a terminal that is opened without a command. With one, `-c` and the command follow.":
    "用于未带命令打开的终端。带命令时，其后会跟上 `-c` 和该命令。",
  "How many terminals one agent may have open.": "一个智能体最多可打开多少个终端。",
  "A screen is shown once it has not changed for this long.": "屏幕这么久没有变化后才显示。",
  "How long a call waits for that, or for its `waitFor`, unless it names a time-out.":
    "调用未指定超时时，等待上述情况或其 `waitFor` 多久。",
  // tool-todo
  "The most items in a list.": "一个列表最多的项数。",
  // tool-web
  "Hosts that `web_fetch` may reach though they are private, with `*` and `?`.":
    "虽属私有、`web_fetch` 仍可访问的主机，可用 `*` 和 `?`。",
  "A larger response is refused.": "更大的响应会被拒绝。",
  "A page whose elements nest deeper is given as plain text.": "元素嵌套更深的页面以纯文本给出。",
  "For one page, or one query.": "一个页面或一次查询的时限。",
  "The search provider. Left out, the first that is set up.": "搜索提供方。不填则用第一个已设置的。",
  "The root of a SearXNG server. Left out, the session's `SEARXNG_URL`.":
    "SearXNG 服务器的根地址。不填则用会话的 `SEARXNG_URL`。",
  "In one call of `web_search`.": "一次 `web_search` 调用中的数量。",
  "For each query.": "每次查询的数量。",
  // tool-workflow
  "How many subagents one script may start.": "一个脚本最多可启动多少个子智能体。",
  "How often a subagent is asked again for a reply that fits its schema.":
    "最多再要求子智能体几次，让它给出符合 schema 的回复。",
  // tools
  "For a tool that states no time-out of its own.": "用于自身未声明超时的工具。",
  "A longer result becomes its head, its tail and the path of a spill file.":
    "更长的结果只保留开头、结尾和溢出文件的路径。",
  "By a tool's name, the patterns of the models that it is listed for, in place of its own `models`.":
    "按工具名称，给出向哪些模型列出该工具的模式，取代它自己的 `models`。",
  "With many tools, the model gets an index of them in place of their schemas.":
    "工具很多时，模型得到的是工具索引，而不是它们的 schema。",
  "If false, the model always gets every schema.": "若为 false，模型总是得到全部 schema。",
  "The index is used when the schemas that it would replace are larger than this, or than a tenth of the model's window.":
    "当索引所取代的 schema 大于此值，或大于模型窗口的十分之一时，使用索引。",
  "Patterns for the tools, and the categories, that are never put in the index.":
    "永不放入索引的工具和类别的模式。",
  // trust
  "The files and folders of a workspace that name programs or endpoints.":
    "工作区中会指定程序或端点的文件和文件夹。",
  "The names of caches in those folders, which are left out.": "这些文件夹中要排除的缓存的名称。",
  "The limits on one snapshot.": "一次快照的各项上限。",
  "A larger file is reviewed by its name alone.": "更大的文件只按名称审阅。",
  // user-shell
  "Longer output loses its middle, on the screen and in the log.":
    "更长的输出在屏幕和日志中都会略去中间部分。",
  "The same for what the model gets.": "同上，用于模型得到的内容。",
  // web
  "More names by which the page may be reached, such as that of a tunnel to 127.0.0.1.":
    "可用来访问本页面的更多名称，例如通往 127.0.0.1 的隧道的名称。",
  "A folder with a build of the page, to serve in the place of the built-in one.":
    "含有页面构建结果的文件夹，用来代替内置的页面。",
};
