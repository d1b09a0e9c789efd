//! Where common tools and other agents keep the user's logins.

/// Ordinary work needs none of these.
pub const HIDDEN: &str = "\
    ~/.dshd ~/.ssh ~/.gnupg ~/.aws \
    ~/.git-credentials ~/.config/git/credentials ~/.config/gh/hosts.yml ~/.config/hub ~/.config/glab-cli \
    ~/.docker/config.json ~/.config/containers/auth.json ~/.kube ~/.config/gcloud ~/.azure ~/.oci ~/.boto ~/.s3cfg \
    ~/.config/doctl ~/.config/rclone ~/.fly ~/.config/.wrangler ~/.config/netlify ~/.local/share/com.vercel.cli \
    ~/.terraform.d/credentials.tfrc.json ~/.pulumi/credentials.json ~/.vault-token ~/.config/sops \
    ~/.pgpass ~/.my.cnf ~/.pypirc ~/.gem/credentials ~/.cache/huggingface/token ~/.cache/huggingface/stored_tokens \
    ~/.claude/.credentials.json ~/.claude.json ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.gemini/.env \
    ~/.qwen/oauth_creds.json ~/.dsh/.credentials.yaml ~/.dsh/.env ~/.pi/agent/auth.json \
    ~/.local/share/opencode/auth.json ~/.config/github-copilot ~/.config/cursor/auth.json ~/.aider.conf.yml \
    ~/.password-store ~/.local/share/keyrings ~/.local/share/kwalletd ~/.config/op \
    ~/.mozilla ~/.config/google-chrome ~/.config/chromium ~/.config/BraveSoftware \
    ~/.Xauthority ~/.bash_history ~/.zsh_history";

/// Installs and shells read these, so they are treated as `.env` is.
pub const WITH_PLACEHOLDERS: &str = "\
    ~/.npmrc ~/.yarnrc ~/.yarnrc.yml ~/.bunfig.toml ~/.config/pnpm/rc ~/.netrc ~/.gitconfig ~/.config/git/config \
    ~/.pip/pip.conf ~/.config/pip/pip.conf ~/.config/uv/uv.toml ~/.config/pypoetry/auth.toml \
    ~/.cargo/credentials.toml ~/.cargo/credentials ~/.m2/settings.xml ~/.gradle/gradle.properties \
    ~/.bundle/config ~/.config/composer/auth.json ~/.claude/settings.json ~/.codex/config.toml \
    ~/.env ~/.bashrc ~/.bash_profile ~/.profile ~/.zshrc ~/.zshenv";
