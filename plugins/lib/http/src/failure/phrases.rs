//! The phrases by which servers name each cause. They are in lower case, with a space for `_` and with no
//! quotes. In a pattern, `#` stands for the number to read.

pub const BALANCE: &[&str] = &[
    "insufficient balance", "balance is insufficient", "insufficient credit", "insufficient funds",
    "credit balance", "credit limit", "credits are depleted", "all available credits", "any credits",
    "out of credits", "more credits", "spending limit", "spending cap", "specified api usage limits",
    "billing hard limit", "billing not active", "budget has been exceeded", "budget exceeded", "arrearage",
    "in good standing", "free allocated quota", "freetieronly", "exceeded current quota error", "余额不足",
    "欠费",
];

/// With OpenAI these mean an empty balance. Gemini and Qwen use them for rate limits, with one of the next.
pub const QUOTA_OF_CREDIT: &[&str] = &[
    "insufficient quota", "exceeded your current quota",
];

pub const QUOTA_OF_RATE: &[&str] = &[
    "resource exhausted", "rate-limit", "quota exceeded for metric", "allocated quota exceeded",
    "token-limit",
];

pub const RATE: &[&str] = &[
    "rate limit", "ratelimit", "too many requests", "throttl", "please wait before", "tokens per min",
    "requests per min", "resource exhausted", "resource has been exhausted",
];

pub const LONG_QUOTA: &[&str] = &[
    "per day", "per-day", "daily", "weekly", "monthly", "usage limit", "使用上限",
];

pub const KEY: &[&str] = &[
    "authentication", "api key", "permission error", "unauthorized",
];

pub const MODEL: &[&str] = &[
    "model not found", "model not exist", "model does not exist", "unknown model", "invalid model",
    "not a valid model", "supported api model names", "deploymentnotfound", "model decommissioned",
];

pub const PASSING: &[&str] = &[
    "overloaded", "api error", "server error", "timeout", "timed out", "unavailable", "try again",
];

pub const FILTER: &[&str] = &[
    "content filter", "content management policy", "content policy", "usage policy", "flagged",
    "inappropriate content", "data inspection failed", "content exists risk", "considered high risk",
    "sensitive content", "new sensitive", "prohibited content", "敏感内容",
];

pub const OVERFLOW: &[&str] = &[
    "context length", "context window", "context size", "context limit", "contextwindowexceeded",
    "prompt is too long", "prompt too long", "prompt exceeds max length", "prompt 超长", "input is too long",
    "input too long", "maximum prompt length", "maximum number of tokens allowed", "input token count",
    "prompt token count", "input tokens exceed", "model token limit", "range of input length",
    "maximum allowed input length", "maximum model length", "max seq len", "max prompt tokens",
    "reduce the length of the messages", "tokens + max new tokens", "too many tokens",
    "too many input tokens", "token limit exceeded", "tokens) exceeds the maximum allowed length",
    "max tokens must be at least 1, got -", "no user query found in messages",
];

pub const WINDOWS: &[&str] = &[
    "maximum context length is #", "maximum context length of #", "maximum context length: #",
    "context length is only #", "context length of only #", "context length (#",
    "with # maximum context length", "context size (#", "context size is #", "n ctx: #",
    "tokens > # maximum", "> #, decrease input", "maximum prompt length is #",
    "number of tokens allowed (#", "number of tokens allowed #", "model token limit: #",
    "input length should be [1, #", "allowed input length of #", "maximum model length of #",
    "maximum allowed length (#", "max seq len (#", "max prompt tokens (#", "while limit is #",
    "max new tokens must be <= #", "max input tokens=#", "exceeds the limit of #",
    "configured limit of # tokens", "only supports up to #",
];

/// An overflow may count the prompt and the limit of output tokens together.
pub const TOTALS: &[&str] = &[
    "you requested # tokens", "you requested about # tokens", "a total of # tokens",
    "a total of at least # tokens",
];

pub const OUTPUTS: &[&str] = &[
    "# in the completion", "# in the output", "# tokens for the completion", "requested # output tokens",
];

pub const INPUTS: &[&str] = &[
    "request has # input tokens", "passed # input tokens", "context limit: # +", "given: # inputs tokens",
];

pub const COUNTS_OUTPUT: &[&str] = &[
    "or completion", "or the completion", "in the completion", "in the output", "output tokens",
    "max total tokens", "max new tokens", "input length and max tokens", "max tokens or",
];

pub const OUTPUT_FIELDS: &[&str] = &[
    "max tokens", "max completion tokens", "max output tokens", "maxoutputtokens",
    "maximum tokens you requested",
];

pub const TOO_HIGH: &[&str] = &[
    "too large", "too high", "range", "less than", "cannot be greater", "exceed", "at most", "above maximum",
];

pub const OUTPUT_LIMITS: &[&str] = &[
    "[1, #]", "[1,#]", "> #, which is the maximum", "at most # completion tokens",
    "less than or equal to #", "expected a value <= #", "model limit of #", "max model len=#",
    "support max tokens > #",
];

pub const BYTES: &[&str] = &[
    "request too large", "entity too large", "payload too large", "payload size exceeds", "body too large",
    "body is too large", "body exceeds", "request exceeds the maximum size", "total message size",
    "max bytes to request body", "total text bytes", "string above max length",
    "failed to buffer the request body",
];

pub const IMAGES: &[&str] = &[
    "image", "multimodal", "multi-modal", "vision model", "support vision", "not a vlm",
    "content must be a string",
];

pub const IMAGE_COUNT: &[&str] = &[
    "too many images", "too much media", "many-image", "number of images", "images per request",
    "image(s) may be provided", "images, exceeding", "images in the conversation",
];

pub const IMAGE_LIMITS: &[&str] = &[
    "images > #", "maximum of # allowed", "at most # image", "up to # images", "maximum allowed: #",
    "max is #", "maximum of # images",
];

pub const BAD_IMAGE: &[&str] = &[
    "image exceeds", "image is too large", "image too large", "image size", "image dimensions",
    "image length and width", "could not process image", "unable to process input image",
    "image is not valid", "invalid image", "unsupported image", "valid image", "image parse error",
    "decode image", "decode the image", "failed to load image", "cannot identify image",
    "image: unknown format", "image format", "image does not match", "image was specified using", "图片输入格式",
];

/// In any other words about an image, these show that the model does take images.
pub const FLAWS: &[&str] = &[
    "too large", "too big", "too small", "exceed", "decod", "corrupt", "truncated", "pixel", "resolution",
];

pub const REASONING: &[&str] = &[
    "signature", "encrypted content", "thinking block", "redacted thinking", "reasoning content",
    "reasoning details", "of type reasoning", "item with id rs", "assistant.reasoning",
    "property reasoning is",
];

pub const ROLES: &[&str] = &[
    "must alternate", "after role", "expected last role", "unexpected role", "successive user",
    "consecutive user", "turn comes immediately after", "system role",
    "system messages are not", "developer instruction is not",
];

pub const SCHEMA: &[&str] = &[
    "invalid schema", "input schema", "json schema", "tool schema", "parameters schema",
    "function declarations", "tools.function", "function.parameters", "invalid tools",
];

/// These leave no doubt, whatever else the message says.
pub const INVALID_SCHEMA: &[&str] = &[
    "invalid schema for", ".input schema", "function declarations[", ".function.parameters",
];

/// Gemini's comes first, because it has all functions in `tools[0]`.
pub const TOOL_INDEXES: &[&str] = &[
    "function declarations[#]", "tools[#]", "tools.#.", "tools.#:", "tools/#/", "tool # function",
];

pub const PARAMETER: &[&str] = &[
    "unsupported parameter", "unknown parameter", "unsupported value", "unrecognized request argument",
    "extra inputs are not permitted", "unknown field", "unknown name", "temperature", "top p",
    "reasoning effort", "reasoning.effort", "tool choice", "stream options", "thinking.type",
    "budget tokens", "does not support tools", "does not support thinking",
];

pub const IN_HISTORY: &[&str] = &[
    "messages.", "messages[", "input[",
];

pub const WAITS: &[&str] = &[
    "try again in ", "try again after ", "retry in ", "retry after ",
];
