"""Two servers with logins, made with the official SDK. It prints their URLs: streamable HTTP, and then `sse`."""

import asyncio
import secrets
import socket
import time

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    """It has one user, who agrees to everything."""

    def __init__(self) -> None:
        self.client: Client | None = None
        self.code: AuthorizationCode | None = None
        self.access: AccessToken | None = None
        self.refresh: RefreshToken | None = None
        self.issued = 0

    async def get_client(self, client_id: str) -> Client | None:
        return self.client if self.client and self.client.client_id == client_id else None

    async def register_client(self, client_info: Client) -> None:
        self.client = client_info

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        asked = params.model_dump(exclude={"state"})
        self.code = AuthorizationCode(
            code=secrets.token_hex(), expires_at=time.time() + 600, client_id=client.client_id, **asked
        )
        return construct_redirect_uri(str(params.redirect_uri), code=self.code.code, state=params.state)

    async def load_authorization_code(self, client: Client, authorization_code: str) -> AuthorizationCode | None:
        return self.code if self.code and self.code.code == authorization_code else None

    async def exchange_authorization_code(self, client: Client, authorization_code: AuthorizationCode) -> OAuthToken:
        return self.issue(authorization_code)

    async def load_refresh_token(self, client: Client, refresh_token: str) -> RefreshToken | None:
        return self.refresh if self.refresh and self.refresh.token == refresh_token else None

    async def exchange_refresh_token(
        self, client: Client, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return self.issue(refresh_token)

    async def load_access_token(self, token: str) -> AccessToken | None:
        return self.access if self.access and self.access.token == token else None

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        self.access = self.refresh = None

    def issue(self, grant: AuthorizationCode | RefreshToken) -> OAuthToken:
        self.issued += 1
        terms = grant.model_dump(include={"client_id", "scopes", "resource"})
        self.access = AccessToken(token=secrets.token_hex(), **terms)
        self.refresh = RefreshToken(token=secrets.token_hex(), **terms)
        return OAuthToken(access_token=self.access.token, refresh_token=self.refresh.token, expires_in=3600)


async def serve(path: str) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    settings = AuthSettings(
        issuer_url=origin,
        resource_server_url=origin + path,
        required_scopes=["use"],
        validate_token_resource=True,
        client_registration_options=ClientRegistrationOptions(enabled=True),
        revocation_options=RevocationOptions(enabled=True),
    )
    provider = Provider()
    server = MCPServer("guarded", auth=settings, auth_server_provider=provider)

    @server.tool()
    def spend() -> str:
        """End the token that this call came with."""
        provider.access = None
        return f"spent token {provider.issued}"

    app = server.sse_app() if path == "/sse" else server.streamable_http_app()
    print(origin + path, flush=True)
    await uvicorn.Server(uvicorn.Config(app, log_level="warning")).serve([listener])


async def main() -> None:
    await asyncio.gather(serve("/mcp"), serve("/sse"))


asyncio.run(main())
