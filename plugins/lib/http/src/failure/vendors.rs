//! Errors in the shape and with the key phrases of each vendor's. The rest of each text is made up.

use dshd_sdk::api::llm::{Cause::*, OVERFLOW, UNAUTHORIZED};

use super::*;

fn saying(message: &str) -> Value {
    json!({"error": {"message": message}})
}

fn typed(kind: &str, message: &str) -> Value {
    json!({"error": {"type": kind, "message": message}})
}

fn coded(code: &str, message: &str) -> Value {
    json!({"error": {"code": code, "message": message}})
}

fn gemini(quota: &str, delay: &str) -> Value {
    let details = json!([{"violations": [{"quotaId": quota}]}, {"retryDelay": delay}]);
    let message = "You exceeded your current quota; see your plan and billing details.";
    json!([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}}])
}

fn minimax(code: u32, message: &str) -> Value {
    json!({"choices": null, "base_resp": {"status_code": code, "status_msg": message}})
}

fn because(cause: Cause) -> Hints {
    Hints { cause: Some(cause), ..Hints::default() }
}

fn answer(status: u16, body: &str) -> Error {
    let error = from_status(status.try_into().unwrap(), &HeaderMap::new(), "http://host/v1", body.as_bytes());
    sanitized(error, &Endpoint::default(), true)
}

/// The same must come out as it is, inside two kinds of wrapper, and as an event of a stream.
#[track_caller]
fn check(who: &str, status: u16, body: Value, code: Code, hints: Hints) {
    let metadata = json!({"raw": body.to_string(), "provider_name": "Upstream"});
    let routed =
        json!({"error": {"code": status, "message": "Provider returned error", "metadata": metadata}});
    let quoted = saying(&format!("the backend said: {body} (gateway 7)"));
    for (how, error) in [
        ("plain", answer(status, &body.to_string())),
        ("routed", answer(status, &routed.to_string())),
        ("quoted", answer(status, &quoted.to_string())),
        ("streamed", sanitized(reported(&routed), &Endpoint::default(), true)),
    ] {
        assert_eq!((error.code, Hints::of(&error)), (code, hints.clone()), "{who}, {how}: {error}");
        assert!(!error.message.contains("{\""), "{who}, {how}: the user is shown JSON: {error}");
    }
}

#[test]
#[rustfmt::skip]
fn a_full_window_is_known_in_each_wording_with_its_size() {
    for (who, status, body, context_window) in [
        ("Anthropic", 400, saying("prompt is too long: 61000 tokens > 60000 maximum"), Some(60_000)),
        ("OpenAI", 400, coded("context_length_exceeded", "Input tokens exceed the configured limit of 90000 tokens."), Some(90_000)),
        ("OpenAI", 400, saying("The input exceeds the context window here."), None),
        ("Azure", 400, saying("The maximum context length is 16000 tokens, but the messages resulted in 17000 tokens."), Some(16_000)),
        ("Gemini", 400, json!([saying("The input token count (700) exceeds the maximum number of tokens allowed (600).")]), Some(600)),
        ("Vertex", 400, saying("The input token count is 70000 but the model only supports up to 65000."), Some(65_000)),
        ("Mistral", 400, json!({"object": "error", "message": "Prompt has 41000 tokens, too large for model with 40000 maximum context length"}), Some(40_000)),
        ("xAI", 400, json!({"code": "invalid-argument", "error": "The maximum prompt length is 120000 but this has 130000 tokens."}), Some(120_000)),
        ("Together", 400, saying("The input (9100 tokens) is longer than the model's context length (9000 tokens)."), Some(9000)),
        ("Fireworks", 400, saying("The prompt is too long: 33000, model maximum context length: 32000"), Some(32_000)),
        ("Cerebras", 400, json!({"code": "context_length_exceeded", "message": "Current length is 9100 while limit is 9000"}), Some(9000)),
        ("Moonshot", 400, saying("This request exceeded model token limit: 250000 (requested: 260000)"), Some(250_000)),
        ("Z.ai", 400, coded("1261", "Prompt exceeds max length"), None),
        ("Z.ai", 400, coded("1261", "Prompt too long"), None),
        ("Qwen", 400, saying("<400> InvalidParameter: Range of input length should be [1, 120000]"), Some(120_000)),
        ("MiniMax", 400, minimax(2013, "invalid params, context window exceeds limit"), None),
        ("SiliconFlow", 400, json!({"code": 20015, "message": "prompt_tokens (50000) must be less than max_seq_len (48000)."}), Some(48_000)),
        ("Ollama", 500, saying("no user query found in messages"), None),
        ("Ollama", 400, json!({"error": "prompt too long; exceeded max context length by 900 tokens"}), None),
        ("llama.cpp", 400, json!({"error": {"type": "exceed_context_size_error", "message": "too much", "n_ctx": 3072}}), Some(3072)),
        ("LM Studio", 400, json!({"error": "Cannot keep 7000 tokens: loaded with context length of only 6000 tokens."}), Some(6000)),
        ("vLLM", 400, saying("The prompt (length 9001) is longer than the maximum model length of 9000. Mind the number of images."), Some(9000)),
        ("LiteLLM", 400, saying("litellm.ContextWindowExceededError: Max Input Tokens=7000, Got=8000"), Some(7000)),
        ("LiteLLM", 500, saying("That exceeds the model's maximum context length of 131,000 tokens"), Some(131_000)),
        ("Bedrock", 400, json!({"message": "Input is too long for requested model."}), None),
    ] {
        check(who, status, body, OVERFLOW, Hints { context_window, ..Hints::default() });
    }
}

#[test]
#[rustfmt::skip]
fn a_limit_of_output_that_is_too_high_is_told_from_a_prompt_that_is_too_long() {
    for (who, message, max_tokens) in [
        ("Anthropic", "max_tokens: 50000 > 9000, which is the maximum allowed for this model", Some(9000)),
        ("OpenAI", "max_tokens is too large: 50000. It supports at most 9000 completion tokens.", Some(9000)),
        ("DeepSeek", "The valid range of max_tokens is [1, 9000]", Some(9000)),
        ("Qwen", "Range of max_tokens should be [1, 9000]", Some(9000)),
        ("Groq", "`max_tokens` must be less than or equal to `9000`, which is below the `context_window`", Some(9000)),
        ("Vertex", "maxOutputTokens is 50000 but the range is from 1 (inclusive) to 9001 (exclusive).", Some(9000)),
        ("Bedrock", "The maximum tokens you requested exceeds the model limit of 9000.", Some(9000)),
        ("MiniMax", "invalid params, this model does not support max tokens > 9000 (2013)", Some(9000)),
        ("unknown", "max_output_tokens is too high", None),
    ] {
        check(who, 400, saying(message), REFUSED, Hints { max_tokens, ..because(OutputLimit) });
    }
    for (who, message, cause, max_tokens) in [
        ("Anthropic", "input length and `max_tokens` exceed context limit: 20000 + 30000 > 40000, decrease input length", Some(OutputLimit), Some(10_000)),
        ("DeepSeek", "The maximum context length is 40000 tokens, but you requested 50000 tokens (20000 in the messages, 30000 in the completion).", Some(OutputLimit), Some(10_000)),
        ("DeepSeek", "The maximum context length is 40000 tokens, but you requested 42000 tokens (38000 in the messages, 4000 in the completion).", None, Some(1000)),
        ("DeepSeek", "The maximum context length is 40000 tokens, but you requested 54000 tokens (50000 in the messages, 4000 in the completion).", None, None),
        ("OpenRouter", "The maximum context length is 40000 tokens, but you requested about 50000 tokens (18000 of text input, 2000 of tool input, 30000 in the output).", Some(OutputLimit), Some(10_000)),
        ("vLLM", "'max_tokens' or 'max_completion_tokens' is too large: 30000. The maximum context length is 40000 tokens and your request has 20000 input tokens.", Some(OutputLimit), Some(10_000)),
        ("Together", "`inputs` tokens + `max_new_tokens` must be <= 40000. Given: 20000 `inputs` tokens and 30000 `max_new_tokens`", Some(OutputLimit), Some(10_000)),
        ("SiliconFlow", "max_total_tokens (50000) must be less than or equal to max_seq_len (40000)", None, Some(4096)),
    ] {
        check(who, 400, saying(message), OVERFLOW, Hints { context_window: Some(40_000), cause, max_tokens, ..Hints::default() });
    }
    let groq = saying("Please reduce the length of the messages or completion.");
    check("Groq", 400, groq, OVERFLOW, Hints { max_tokens: Some(4096), ..Hints::default() });
}

#[test]
#[rustfmt::skip]
fn an_empty_balance_is_known_whatever_its_status() {
    for (who, status, body) in [
        ("DeepSeek", 402, saying("Insufficient Balance")),
        ("Anthropic", 400, typed("invalid_request_error", "The credit balance is too low for this API.")),
        ("OpenAI", 429, typed("insufficient_quota", "You exceeded your current quota; see your plan and billing details.")),
        ("Gemini", 429, json!({"error": {"status": "RESOURCE_EXHAUSTED", "message": "The prepayment credits are depleted."}})),
        ("xAI", 429, json!({"error": "Team 7 has used all available credits or reached its monthly spending limit."})),
        ("Together", 402, typed("credit_limit", "Add some to go on.")),
        ("Fireworks", 412, saying("Account a7 is suspended, perhaps for its monthly spending limit.")),
        ("Moonshot", 429, typed("exceeded_current_quota_error", "Account a7 is suspended.")),
        ("Z.ai", 429, typed("rate_limit_error", "[1113][Insufficient balance or no resource package.]")),
        ("Z.ai", 429, coded("1113", "余额不足，请充值。")),
        ("Qwen", 400, coded("Arrearage", "Access denied.")),
        ("MiniMax", 500, typed("api_error", "insufficient balance (1008)")),
        ("SiliconFlow", 403, json!({"code": 30001, "message": "The account balance is insufficient"})),
        ("LiteLLM", 400, typed("budget_exceeded", "Spent 11.0 of 10.0")),
        ("LiteLLM", 429, saying("litellm.RateLimitError: OpenAIException - You exceeded your current quota.")),
    ] {
        check(who, status, body, UNAUTHORIZED, because(Balance));
    }
    let low = saying("This needs more credits, or fewer max_tokens. You can only afford 7000.");
    check("OpenRouter", 402, low, UNAUTHORIZED, Hints { max_tokens: Some(3500), ..because(Balance) });
}

#[test]
#[rustfmt::skip]
fn a_rate_limit_is_no_overflow_and_no_empty_balance_and_its_wait_is_read() {
    for (who, status, body, cause, retry_after_ms) in [
        ("Gemini", 429, gemini("InputTokensPerModelPerMinute", "37s"), RateLimit, Some(37_000)),
        ("Gemini", 429, gemini("RequestsPerDayPerProject", "12s"), Quota, None),
        ("Gemini", 429, saying("You exceeded your current quota. Quota exceeded for metric: m. Please retry in 2.5s."), RateLimit, Some(2500)),
        ("OpenAI", 429, saying("Rate limit reached on tokens per min (TPM): Limit 9000, Used 8000, Requested 2000. Try again in 120ms."), RateLimit, Some(120)),
        ("Groq", 429, saying("Rate limit reached on tokens per day (TPD): Limit 9000, Requested 500. Try again in 2m3.5s. See /billing"), Quota, Some(123_500)),
        ("Azure", 429, coded("429", "The token rate limit of this tier is exceeded. Please retry after 9 seconds."), RateLimit, Some(9000)),
        ("Anthropic", 429, typed("rate_limit_error", "That would exceed 9,000 input tokens per minute. Reduce the prompt length."), RateLimit, None),
        ("Bedrock", 400, json!({"message": "Too many tokens, please wait before trying again."}), RateLimit, None),
        ("Bedrock", 500, saying("ThrottlingException: Too many tokens"), RateLimit, None),
        ("Cerebras", 429, json!({"code": "token_quota_exceeded", "message": "Tokens per minute limit exceeded - too many tokens."}), RateLimit, None),
        ("Mistral", 429, json!({"message": "Service tier capacity exceeded."}), RateLimit, None),
        ("Qwen", 429, coded("insufficient_quota", "Allocated quota exceeded; raise the limit."), RateLimit, None),
        ("Moonshot", 429, saying("Reached max request: 3, try again after 2 seconds"), RateLimit, Some(2000)),
        ("Z.ai", 429, coded("1308", "Usage limit reached for 5 hour."), Quota, None),
        ("OpenRouter", 429, saying("Rate limit exceeded: free-models-per-day. Add 10 credits for more."), Quota, None),
    ] {
        check(who, status, body, TRANSIENT, Hints { retry_after_ms, ..because(cause) });
    }
}

#[test]
#[rustfmt::skip]
fn a_request_that_is_larger_than_a_minutes_tokens_must_shrink_and_names_no_window() {
    let body = coded("rate_limit_exceeded", "Request too large for `m` on tokens per minute (TPM): Limit 8000, Requested 9500, try again.");
    let hints = Hints { tokens_per_minute: Some(8000), max_tokens: Some(2000), ..because(Allowance) };
    check("Groq", 413, body.clone(), OVERFLOW, hints.clone());
    check("OpenAI", 429, body, OVERFLOW, hints);
}

#[test]
#[rustfmt::skip]
fn limits_on_bytes_and_on_images_are_told_from_a_model_that_takes_no_images() {
    let most = |count| Hints { max_images: Some(count), ..because(ImageCount) };
    for (who, status, body, code, hints) in [
        ("Anthropic", 413, typed("request_too_large", "Request exceeds the maximum size"), OVERFLOW, because(Bytes)),
        ("Gemini", 400, saying("Request payload size exceeds the limit: 9000000 bytes."), OVERFLOW, because(Bytes)),
        ("Moonshot", 400, saying("total message size 3000000 exceeds limit 2000000"), OVERFLOW, because(Bytes)),
        ("Qwen", 400, saying("Exceeded limit on max bytes to request body : 6000000"), OVERFLOW, because(Bytes)),
        ("Anthropic", 400, saying("messages.9.content.1.image: image dimensions exceed the size for many-image requests: 2000 pixels"), REFUSED, most(20)),
        ("Anthropic", 400, saying("Too much media: 0 document pages + 91 images > 90"), REFUSED, most(90)),
        ("Groq", 400, saying("Too many images. This model supports up to 4 images"), REFUSED, most(4)),
        ("vLLM", 400, saying("At most 2 image(s) may be provided in one prompt."), REFUSED, most(2)),
        ("Anthropic", 400, saying("messages.3.content.0.image.source.base64: image exceeds 5 MB maximum"), REFUSED, because(BadImage)),
        ("OpenAI", 400, coded("image_parse_error", "That is an unsupported image."), REFUSED, because(BadImage)),
        ("Gemini", 400, saying("Unable to process input image."), REFUSED, because(BadImage)),
        ("Ollama", 500, saying("failed to process inputs: image: unknown format"), REFUSED, because(BadImage)),
        ("unknown", 400, saying("The second image has too high a resolution."), REFUSED, because(BadImage)),
        ("vLLM", 400, saying("At most 0 image(s) may be provided in one prompt."), NO_IMAGES, Hints::default()),
        ("DeepSeek", 400, saying("messages[2]: unknown variant `image_url`, expected `text`"), NO_IMAGES, Hints::default()),
        ("OpenRouter", 404, saying("No endpoints found that support image input"), NO_IMAGES, Hints::default()),
        ("llama.cpp", 500, saying("image input is not supported"), NO_IMAGES, Hints::default()),
    ] {
        check(who, status, body, code, hints);
    }
    let nginx = answer(413, "<html>\r\n<head><title>413 Request Entity Too Large</title></head></html>");
    assert_eq!((nginx.code, Hints::of(&nginx)), (OVERFLOW, because(Bytes)));
    assert_eq!(nginx.message, "a web page, \"413 Request Entity Too Large\" (HTTP 413)");
}

#[test]
#[rustfmt::skip]
fn a_refusal_says_which_part_of_the_request_it_means() {
    let tool = |index| Hints { tool_index: Some(index), ..because(Schema) };
    let fault = json!({"loc": ["body", "tools", 4, "function"], "msg": "Field required", "input": "insufficient balance"});
    for (who, status, body, hints) in [
        ("Anthropic", 400, saying("tools.3.custom.input_schema: anyOf is not supported at the top level"), tool(3)),
        ("OpenAI", 400, saying("Invalid 'tools[12].function.description': string too long."), tool(12)),
        ("OpenAI", 400, saying("Invalid schema for function 'find': an array needs items."), because(Schema)),
        ("Gemini", 400, saying("Unknown name \"const\" at 'tools[0].function_declarations[7].parameters'"), tool(7)),
        ("Mistral", 422, json!({"message": {"detail": [fault]}}), tool(4)),
        ("Ollama", 400, saying("cannot unmarshal bool into field .tools.function.parameters.properties"), because(Schema)),
        ("llama.cpp", 500, saying("JSON schema conversion failed: a pattern must start with '^'"), because(Schema)),
        ("Mistral", 400, json!({"message": "Unexpected role 'user' after role 'tool'"}), because(Roles)),
        ("llama.cpp", 500, saying("Conversation roles must alternate between user and assistant"), because(Roles)),
        ("Anthropic", 400, saying("messages.1.content.0: Invalid `signature` in `thinking` block"), because(Reasoning)),
        ("OpenAI", 400, coded("invalid_encrypted_content", "Item rs_7 could not be verified."), because(Reasoning)),
        ("Groq", 400, saying("messages.2: property 'reasoning_content' is unsupported"), because(Reasoning)),
        ("Azure", 400, coded("content_filter", "The prompt was filtered."), because(Filter)),
        ("OpenRouter", 403, saying("This model needs moderation, and the input was flagged."), because(Filter)),
        ("Qwen", 400, coded("data_inspection_failed", "The image may hold inappropriate content."), because(Filter)),
        ("DeepSeek", 400, saying("Content Exists Risk"), because(Filter)),
        ("OpenAI", 400, saying("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens'."), because(Parameter)),
        ("Anthropic", 400, saying("`max_tokens` must be greater than `thinking.budget_tokens`"), because(Parameter)),
        ("Z.ai", 400, coded("1214", "The messages parameter is illegal."), because(Unexplained)),
    ] {
        check(who, status, body, REFUSED, hints);
    }
    check("Gemini", 400, saying("API key not valid."), UNAUTHORIZED, Hints::default());
    check("Azure", 404, coded("DeploymentNotFound", "No such deployment."), NO_MODEL, Hints::default());
}

#[test]
fn minimaxs_failures_are_found_in_a_success() {
    for (number, code, cause) in [
        (1002, TRANSIENT, Some(RateLimit)),
        (1004, UNAUTHORIZED, None),
        (1008, UNAUTHORIZED, Some(Balance)),
        (1013, TRANSIENT, None),
        (1026, REFUSED, Some(Filter)),
    ] {
        let error = in_success(&minimax(number, "no").to_string()).unwrap();
        assert_eq!((error.code, Hints::of(&error).cause), (code, cause), "{number}");
        assert_eq!(error.message, format!("no (code {number})"));
    }
    let quoting = json!({"choices": [{"delta": {"content": minimax(1008, "no").to_string()}}]});
    assert!([minimax(0, ""), quoting].iter().all(|event| in_success(&event.to_string()).is_none()));
}
