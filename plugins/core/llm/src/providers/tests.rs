use super::*;

/// The route for a model's name. `config` has providers' tables, and the other two have words of `NAME=VALUE`.
fn route(config: &str, env: &str, stored: &str, name: &str) -> Result<Route> {
    let pairs = |text: &str| -> IndexMap<String, String> {
        let pairs = text.split_whitespace().filter_map(|pair| pair.split_once('='));
        pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let config = Config { providers: toml::from_str(config).unwrap(), ..Config::default() }.complete()?;
    let keys = Keys { path: "unread".into() };
    let adapters = [CHAT, "messages", "responses", "cerebras"].map(str::to_owned).into();
    let providers = Providers::new(&config, &keys, pairs(env), adapters);
    providers.stored.set(Ok(pairs(stored))).unwrap();
    providers.find(Some(name))
}

/// Each case has the arguments of `route`, and a part of `NAME ADAPTER URL KEY;` or of the error.
#[track_caller]
fn check(cases: &[[&str; 5]]) {
    for [config, env, stored, name, expected] in cases {
        let found = match route(config, env, stored, name) {
            Ok(Route { name, adapter, endpoint, .. }) => {
                let key = endpoint.api_key.as_ref().or(endpoint.headers.get("authorization"));
                let url = endpoint.base_url.as_deref().unwrap_or("-");
                format!("{name} {adapter} {url} {};", key.map_or("-", String::as_str))
            }
            Err(error) => error.message,
        };
        assert!(found.contains(expected), "{config} | {env} | {stored} | {name}\n{found}");
    }
}

#[test]
#[rustfmt::skip]
fn a_key_goes_only_to_the_origin_that_it_is_for() {
    let (url, both) = ("OPENAI_BASE_URL=https://gate.test/v1", "OPENAI_BASE_URL=https://gate.test/v1 OPENAI_API_KEY=var");
    let bound = "openai=kept openai/url=https://gate.test/v1";
    let work = "openai = { base_url = 'https://work.test/v1', api_key = 'own' }";
    let borrower = "work = { base_url = 'https://work.test/v1', api_key_env = 'OPENAI_API_KEY' }";
    check(&[
        ["", both, "openai=kept", "", "chat-completions https://gate.test/v1 var;"],
        ["", url, "openai=kept", "", "no key for https://gate.test, since the stored key is for https://api.openai.com"],
        ["openai.api_key = 'own'", url, "", "", "the key in config is for https://api.openai.com"],
        ["openai.api_key = 'own'", both, "", "", "https://gate.test/v1 var;"],
        ["openai.api_key_env = 'WORK'", &format!("{url} WORK=own"), "", "", "WORK is for https://api.openai.com"],
        ["openai.headers.x-key = 'own'", both, "", "", "the `headers` of `openai` are not for https://gate.test"],
        ["openai.base_url = 'https://work.test/v1'", both, "", "", "no key for https://work.test, since OPENAI_API_KEY is for https://gate.test"],
        ["openai.base_url = 'https://work.test/v1'", url, "openai=kept", "", "https://work.test/v1 kept;"],
        ["openai.headers.x-key = 'own'", "", bound, "", "the `headers` of `openai` are not for https://gate.test"],
        ["", "", "vllm=kept", "vllm/m", "http://127.0.0.1:8000/v1 kept;"],
        ["", "VLLM_BASE_URL=https://box.test/v1", "vllm=kept", "vllm/m", "https://box.test/v1 -;"],
        ["", "VLLM_BASE_URL=https://box.test/v1 VLLM_API_KEY=var", "vllm=kept", "vllm/m", "https://box.test/v1 var;"],
        ["", "", "vllm=kept vllm/url=https://box.test/v1", "vllm/m", "https://box.test/v1 kept;"],
        ["", "DSHD_BASE_URL=https://gate.test/v1", "", "vllm/m", "vllm/m chat-completions http://127.0.0.1:8000/v1"],
        ["", "DSHD_BASE_URL=https://gate.test/v1 DSHD_MODEL=vllm/m", "", "vllm/m", "env/vllm/m "],
        [work, both, "", "", "responses https://work.test/v1 own;"],
        [borrower, both, "", "work/m", "OPENAI_API_KEY is for https://gate.test"],
        [borrower, both, "work=kept", "work/m", "https://work.test/v1 kept;"],
        [borrower, "OPENAI_API_KEY=var", "", "work/m", "https://work.test/v1 var;"],
        [borrower, "OPENAI_API_KEY=var OPENAI_BASE_URL=gate", "", "work/m", "is for another address"],
        ["", "OPENAI_API_BASE=https://gate.test/v1 OPENAI_API_KEY=var", "", "", "https://gate.test/v1 var;"],
        ["", "OPENAI_BASE_URL=https://api.openai.com/v1/", "openai=kept", "", "responses https://api.openai.com/v1/ kept;"],
        ["", "OPENAI_BASE_URL=http://api.openai.com/v1", "openai=kept", "", "no key for http://api.openai.com"],
        ["", "OPENAI_BASE_URL=https://api.openai.com@gate.test/v1", "openai=kept", "", "no key for https://gate.test"],
        ["", "", bound, "", "chat-completions https://gate.test/v1 kept;"],
        ["", url, bound, "", "https://gate.test/v1 kept;"],
        ["", "OPENAI_API_KEY=var", bound, "", "responses https://api.openai.com/v1 var;"],
        ["openai.base_url = 'https://work.test/v1'", "", bound, "", "the stored key is for https://gate.test"],
        // The user's own `base_url_env` says that the key is for whatever it names.
        ["openai.base_url_env = 'OPENAI_BASE_URL'", url, "openai=kept", "", "https://gate.test/v1 kept;"],
        // The next provider does not take over in silence.
        ["", "DEEPSEEK_BASE_URL=https://gate.test XAI_API_KEY=x", "deepseek=kept", "", "`deepseek` has no key for"],
    ]);
}

#[test]
#[rustfmt::skip]
fn the_variables_of_the_vendors_sdks_are_honoured() {
    let (keys, gate) = ("ANTHROPIC_API_KEY=key ANTHROPIC_AUTH_TOKEN=token", "ANTHROPIC_BASE_URL=https://gate.test/a");
    let (azure, stored) = ("AZURE_OPENAI_API_KEY=var", "azure=kept azure/url=https://b.openai.azure.com/openai/v1");
    check(&[
        ["", keys, "", "", "https://api.anthropic.com/v1 key;"],
        ["", &format!("{keys} {gate} ANTHROPIC_MODEL=own[1m]"), "", "", "anthropic/own messages https://gate.test/a/v1 Bearer token;"],
        ["", "ANTHROPIC_API_KEY=k ANTHROPIC_MODEL=opus", "", "", "anthropic/claude-sonnet-5-6 "],
        ["", "ANTHROPIC_API_KEY=k ANTHROPIC_MODEL=claude-opus-5", "", "", "anthropic/claude-opus-5 "],
        ["", "OPENAI_API_KEY=k OPENAI_BASE_URL=https://eu.api.openai.com/v1", "", "", " responses "],
        ["openai.adapter = 'responses'", "OPENAI_API_KEY=k OPENAI_BASE_URL=https://gate.test", "", "", " responses "],
        ["", "OPENAI_API_KEY=k OPENAI_BASE_URL=gate.test", "", "", "OPENAI_BASE_URL: it must be a whole URL"],
        ["", "DEEPSEEK_API_KEY=k XAI_API_KEY=k XAI_BASE_URL=broken", "", "", "deepseek/deepseek-flash "],
        ["", "GOOGLE_API_KEY=google", "", "", "/v1beta/openai google;"],
        ["", "GOOGLE_API_KEY=google GEMINI_API_KEY=gemini", "", "", " gemini;"],
        ["", &format!("{azure} AZURE_OPENAI_RESOURCE_NAME=a"), stored, "", "https://a.openai.azure.com/openai/v1 var;"],
        ["", azure, stored, "", "responses https://b.openai.azure.com/openai/v1 kept;"],
        ["", azure, "", "", "`azure` has no address; set AZURE_OPENAI_ENDPOINT"],
        ["", "AZURE_OPENAI_DEPLOYMENT=mine", stored, "", "azure/mine "],
    ]);
}

#[test]
#[rustfmt::skip]
fn a_built_in_row_takes_nothing_from_the_user_s_own_providers() {
    let (own, local) = ("xai.base_url = 'http://box/v1'", "local = { base_url = 'http://box/v1', model = 'm' }");
    check(&[
        [own, "XAI_API_KEY=var XAI_BASE_URL=https://gate.test", "", "xai/m", "chat-completions http://box/v1 -;"],
        [own, "", "xai=kept", "xai/m", "http://box/v1 kept;"],
        [own, "", "", "", "`--model xai/MODEL`"],
        ["zai.base_url = 'https://api.z.ai/api/coding/paas/v4'", "ZAI_API_KEY=var", "", "", "/coding/paas/v4 var;"],
        [local, "OPENAI_API_KEY=k GROQ_API_KEY=k", "", "", "local/m "],
        [local, "GROQ_API_KEY=k", "", "other", "local/other "],
        [local, "DEEPSEEK_API_KEY=k", "", "", "deepseek/deepseek-flash "],
        ["", "DSHD_BASE_URL=http://box/v1 MOONSHOT_API_KEY=k", "", "kimi-k3.1-pro", "env/kimi-k3.1-pro "],
        ["", "", "", "cerebras/m", "cerebras/m cerebras - -;"],
    ]);
    assert!(route(own, "", "", "xai/m").unwrap().endpoint.options.is_empty());
}

#[test]
#[rustfmt::skip]
fn a_name_finds_the_vendor_that_has_it_or_says_what_to_write() {
    let router = "OPENROUTER_API_KEY=k";
    check(&[
        ["", "DEEPSEEK_API_KEY=k ANTHROPIC_API_KEY=k", "", "claude-opus-5", "anthropic/claude-opus-5 "],
        ["", router, "", "anthropic/claude-opus-5-5", "write `openrouter/anthropic/claude-opus-5.5`"],
        ["", router, "", "anthropic/claude-x", "write `openrouter/anthropic/claude-x`"],
        ["", router, "", "moonshotai/kimi-k3", "write `openrouter/moonshotai/kimi-k3`"],
        ["", "GROQ_API_KEY=k", "", "openai/gpt-oss-20b", "write `groq/openai/gpt-oss-20b`"],
    ]);
    let remedy = route("", "MOONSHOT_API_KEY=k", "", "").unwrap().key_remedy;
    assert!(remedy.contains("set MOONSHOT_CN_API_KEY instead, or run `dshd login moonshot-cn`"), "{remedy}");
}

#[test]
fn only_a_vendor_s_host_has_its_prices_and_no_local_server_has_its_windows() {
    let cases = [
        ("https://api.anthropic.com/v1", "claude-haiku-4-5", Some(200_000), true),
        ("https://openrouter.ai/api/v1", "anthropic/claude-haiku-4.5", Some(200_000), true),
        ("https://api.deepseek.com", "newer", Some(1_000_000), false),
        ("https://gate.example/v1", "team/anthropic/claude-haiku-4.5", Some(200_000), false),
        ("https://api.anthropic.com.example/v1", "claude-haiku-4-5", Some(200_000), false),
        ("https://gate.example/v1", "unheard-of", None, false),
        ("http://gpu.example/v1", "qwen3-32b", None, false),
        ("https://gpu/v1", "qwen3-32b", None, false),
        ("https://gpu.local/v1", "qwen3-32b", None, false),
        ("https://10.0.0.7/v1", "qwen3-32b", None, false),
        ("http://localhost:9/v1", "gpt-4o", None, false),
    ];
    for (url, model, window, is_priced) in cases {
        let route = route("", &format!("DSHD_BASE_URL={url} DSHD_MODEL={model}"), "", "").unwrap();
        let found = (route.endpoint.context_window, route.cost(&Usage::default()).is_some());
        assert_eq!(found, (window, is_priced), "{url} {model}");
        assert_eq!(route.settings.context_window, None);
    }
}

#[test]
fn a_vendor_s_own_model_keeps_its_facts_behind_a_gateway() {
    for (vendor, model, window, output_limit, is_priced) in [
        ("ANTHROPIC", "claude-haiku-4-5", Some(200_000), Some(64_000), true),
        ("OPENAI", "gpt-5.1", Some(272_000), None, true),
        ("OPENAI", "qwen3-32b", None, None, false),
    ] {
        let env = format!("{vendor}_BASE_URL=http://localhost:9 {vendor}_API_KEY=k");
        let route = route("", &env, "", model).unwrap();
        let found = (route.endpoint.context_window, route.endpoint.output_limit);
        assert_eq!(
            (found, route.cost(&Usage::default()).is_some()),
            ((window, output_limit), is_priced),
            "{model}"
        );
    }
}

#[test]
fn config_overrides_the_catalogue_and_the_row_key_by_key() {
    let config = "groq = { context_window = 9000, options.thinking = 'flag' }";
    let Route { endpoint, .. } = route(config, "GROQ_API_KEY=k", "", "").unwrap();
    assert_eq!((endpoint.context_window, endpoint.output_limit), (Some(9000), Some(65_536)));
    assert_eq!((endpoint.images, endpoint.max_tokens), (false, None));
    assert_eq!(endpoint.reasoning.unwrap().efforts, ["low", "medium", "high"]);
    assert!(endpoint.options["thinking"] == "flag" && endpoint.options["max_completion_tokens"] == true);
    // OpenAI's chat-completions would refuse the `max_tokens` that a known limit brings.
    let chat =
        route("", "DSHD_BASE_URL=https://api.openai.com/v1 DSHD_MODEL=gpt-5.1", "", "").unwrap().endpoint;
    assert_eq!((chat.context_window, chat.output_limit), (Some(272_000), None));
    // Another adapter would refuse the row's options.
    assert!(
        route("groq.adapter = 'responses'", "GROQ_API_KEY=k", "", "").unwrap().endpoint.options.is_empty()
    );

    let cost = |config: &str, cost| {
        let usage = Usage { input: 1_000_000, cost, ..Usage::default() };
        route(config, "ANTHROPIC_API_KEY=k", "", "claude-haiku-5-5").unwrap().cost(&usage)
    };
    let own = "anthropic.price = { input = 7.0, output = 9.0 }";
    assert_eq!([cost("", None), cost("", Some(3.0)), cost(own, Some(3.0))], [0.5, 3.0, 7.0].map(Some));
}
