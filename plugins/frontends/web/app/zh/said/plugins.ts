// The descriptions of the built-in plugins, commands and presets.

export const descriptions: Record<string, string> = {
  "Takes a turn from its input to its answer, step by step": "逐步推进一轮对话，从输入直到回答",
  "Live agents, with their scopes and inboxes": "运行中的智能体，及其作用域和收件箱",
  "Puts questions to the user, and lets no tool call pass that needs an approval and has none":
    "向用户提问，并拦下需要批准却未获批准的工具调用",
  "The command /btw, which answers a question on the side": "/btw 命令：顺便回答一个问题",
  "Holds one session to the limits and schemas of its inputs": "让一个会话遵守其输入所带的限额和 schema",
  "Adds up what work has taken, and binds an input to limits and to a schema for its answer":
    "累计工作的用量，并为输入绑定限额和回答的 schema",
  "The adapter for chat-completions servers": "chat-completions 服务器的适配器",
  "Translates Claude Code's settings, agents and plugins for each session":
    "为每个会话转换 Claude Code 的设置、智能体和插件",
  "Gives one session the tools that run in a client's process": "为一个会话提供在客户端进程中运行的工具",
  "Lists and runs a session's slash commands": "列出并运行会话的斜杠命令",
  "Makes room in the model's window by summarising the older history": "总结较早的历史，为模型窗口腾出空间",
  "A session as Markdown or JSON lines, and the /export command":
    "把会话导出为 Markdown 或 JSON Lines，以及 /export 命令",
  "The local file system": "本地文件系统",
  "The services over HTTP and WebSocket, for any JSON-RPC client":
    "通过 HTTP 和 WebSocket 向任意 JSON-RPC 客户端提供服务",
  "Downloads a model, and runs it with llama.cpp's server": "下载模型，并用 llama.cpp 的服务器运行",
  "Sends one session's agent back to its goal": "让一个会话的智能体回到它的目标",
  "The /goal command and the goal tools": "/goal 命令和目标工具",
  "Asks before a command destroys git history or uncommitted work":
    "在命令销毁 git 历史或未提交的工作之前先询问",
  "Runs commands at points of a turn, as Claude Code's hooks do":
    "在一轮的各个节点运行命令，与 Claude Code 的钩子相同",
  "Checks, scales and stores images": "检查、缩放并存储图片",
  "The command /init, which has the agent draft or improve AGENTS.md":
    "/init 命令：让智能体起草或改进 AGENTS.md",
  "Shows a session's state: /context, /cost, /status and /jobs":
    "显示会话的状态：/context、/cost、/status 和 /jobs",
  "Gives the model the AGENTS.md files of the home and the project, and git's state":
    "把主目录和项目的 AGENTS.md 文件以及 git 状态提供给模型",
  "Sends requests to models: providers, keys, retries and cost": "向模型发送请求：提供方、密钥、重试和费用",
  "Nudges a model that repeats itself, and ends a turn that goes on repeating or has too many steps":
    "提醒不断重复的模型，并结束持续重复或步数过多的一轮",
  "A client of MCP servers: their tools, resources and prompts":
    "MCP 服务器的客户端：它们的工具、资源和提示词",
  "The adapter for Anthropic's Messages format": "Anthropic Messages 格式的适配器",
  "Notes that the agent keeps across sessions, as files that the user can edit":
    "智能体跨会话保留的笔记，存为用户可以编辑的文件",
  "The adapter for Ollama's own API": "Ollama 自有 API 的适配器",
  "Which sessions run, wait for the user, or have finished unread":
    "哪些会话正在运行、在等待用户，或已完成而未读",
  "A preset's own words in the system prompt, and for its tools": "预设自己的措辞，用于系统提示词和它的工具",
  "Starts each new session in plan mode": "让每个新会话以计划模式开始",
  "Keeps one session read-only while it plans": "让一个会话在规划期间保持只读",
  "The /plan command and the exit_plan_mode tool": "/plan 命令和 exit_plan_mode 工具",
  "Makes room in the model's window by cutting old, long results": "截短较早的长结果，为模型窗口腾出空间",
  "Shows the model one tool, `run_code`, whose programs call the others":
    "只向模型展示一个工具 `run_code`，由它的程序调用其他工具",
  "Files and processes on another machine": "另一台机器上的文件和进程",
  "Changes a request that the server refused, by the least step that helps":
    "以最小的有效改动修正被服务器拒绝的请求",
  "A model that gives the replies of a recorded session: replay/SESSION":
    "按已录制会话给出回复的模型：replay/SESSION",
  "The adapter for OpenAI's Responses format": "OpenAI Responses 格式的适配器",
  "The command /review, which has a read-only subagent review a change":
    "/review 命令：让只读的子智能体审阅改动",
  "Takes the conversation and the files back to before a turn": "把对话和文件恢复到某一轮之前",
  "Allows, denies or asks about tool calls that match patterns": "对匹配模式的工具调用予以允许、拒绝或询问",
  "Says what each session may touch": "规定每个会话可以触及什么",
  "A model that plays replies from a file: scripted/PATH": "按文件播放回复的模型：scripted/PATH",
  "Full-text search of sessions, on an index that is rebuilt from their logs":
    "会话的全文搜索，其索引可由会话日志重建",
  "The log of each session, and what is derived from it": "每个会话的日志，及由日志得出的内容",
  "Gives one session the tools, model and subagent that its skills ask for":
    "为一个会话提供其技能所要求的工具、模型和子智能体",
  "Skills: their list in the prompt, the skill tool and /SKILL":
    "技能：提示词中的技能列表、skill 工具和 /SKILL",
  "Keeps each session's log as a file of JSON lines": "把每个会话的日志存为一个 JSON Lines 文件",
  "Keeps every session's log in one SQLite database": "把所有会话的日志存入一个 SQLite 数据库",
  "Starts subagents, and brings their results back": "启动子智能体，并带回它们的结果",
  "Local processes": "本地进程",
  "Joins the sections of the system prompt": "拼接系统提示词的各节",
  "Sends each turn to a collector, as OpenTelemetry spans": "把每一轮作为 OpenTelemetry span 发送给收集器",
  "Has the model title a session whose first input is long": "首条输入较长时，让模型为会话拟标题",
  "The ask_user_question tool": "ask_user_question 工具",
  "The bash tool, and its background jobs": "bash 工具及其后台任务",
  "Lets the agent inspect the runtime, try plugins of its own and write presets":
    "让智能体检查运行时、试用自己的插件并编写预设",
  "The str_replace_editor tool": "str_replace_editor 工具",
  "The read, write, edit and apply_patch tools": "read、write、edit 和 apply_patch 工具",
  "The read_image tool": "read_image 工具",
  "The lsp tool: definitions, references, types and diagnostics": "lsp 工具：定义、引用、类型和诊断",
  "The glob and grep tools": "glob 和 grep 工具",
  "A bash tool whose shell lasts from call to call": "shell 在多次调用之间保持不变的 bash 工具",
  "The tools that start and steer subagents": "启动和引导子智能体的工具",
  "Terminals for interactive and full-screen programs": "供交互式和全屏程序使用的终端",
  "The todo_write tool": "todo_write 工具",
  "The web_fetch and web_search tools, with DeepSeek's search and SearXNG":
    "web_fetch 和 web_search 工具，支持 DeepSeek 搜索和 SearXNG",
  "The tool `workflow`, whose scripts direct subagents": "`workflow` 工具，用脚本调度子智能体",
  "Lists the tools of a scope, and runs each call through the pipeline":
    "列出作用域中的工具，并让每次调用经过处理管线",
  "Loads a workspace's config and plugins, once and as the user has trusted them":
    "加载工作区的配置和插件：仅在用户信任之后，且仅限所信任的内容",
  "Runs the shell commands that the user types after `!`": "运行用户在 `!` 之后输入的 shell 命令",
  "The web page, and the server that joins it to the daemon's socket":
    "网页，以及把它连到守护进程套接字的服务器",
  // Commands
  "Show or change what the agent may change": "查看或更改智能体可以改动的范围",
  "Show or forget what you have allowed": "查看或撤销你已允许的操作",
  "Let this session change a further directory, or list them": "允许本会话改动另一个目录，或列出这些目录",
  "Always allow an exception to the sandbox here": "在此处始终允许沙箱的某个例外",
  "Ask on the side, also during a turn": "顺便问一句，一轮进行中也可以",
  "Replace the conversation with a summary": "用摘要替换对话",
  "Write this session to a file: Markdown, or its events for a .jsonl":
    "把本会话写入文件：Markdown，若为 .jsonl 则写入其事件",
  "Have the agent work until an objective is met": "让智能体持续工作，直到达成目标",
  "Draft an AGENTS.md, or improve the one that exists": "起草 AGENTS.md，或改进已有的那份",
  "List the background jobs, show one's output, or stop it": "列出后台任务，查看某个任务的输出，或停止它",
  "Show what fills the model's window": "查看模型窗口被哪些内容占用",
  "Show the session's tokens and cost": "查看会话的 token 用量和费用",
  "Show how the session is set up": "查看会话的设置情况",
  "Show or change the model": "查看或更改模型",
  "Show or change how hard the model thinks": "查看或更改模型的思考强度",
  "Show how the MCP servers stand": "查看 MCP 服务器的状态",
  "Change nothing until you have approved a plan": "在你批准计划之前不做任何改动",
  "Have a read-only subagent review a change": "让只读的子智能体审阅改动",
  "Go back to before a turn": "回到某一轮之前",
  "Show the changes of a turn, the session or the working tree": "查看某一轮、整个会话或工作树的改动",
  "List the skills, or show where one is": "列出技能，或显示某个技能的位置",
  "Show the tokens and cost of all sessions": "查看所有会话的 token 用量和费用",
  // Presets
  "Standard, and tools to inspect the runtime, try plugins and write presets":
    "在 standard 之外，还有检查运行时、试用插件和编写预设的工具",
  "A persistent shell, an editor and a one-line prompt": "一个持久的 shell、一个编辑器和一行提示词",
  "The abilities of standard, reached through programs that the model writes":
    "standard 的全部能力，通过模型编写的程序来使用",
  "Four simple tools and a short prompt, for small local models":
    "四个简单工具和简短的提示词，适合小型本地模型",
  "Files, shell, search, web, skills, todos, plans, goals, subagents and workflows":
    "文件、shell、搜索、网页、技能、待办、计划、目标、子智能体和工作流",
};
