// An MCP server over HTTP that wants a token, and gives one out at a login.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

export const TOKEN = "the-right-token";

export async function openMcpServer() {
  const server = createServer(async (request, response) => {
    const [url, body] = [new URL(request.url, origin), await text(request)];
    const send = (status, json, headers) =>
      response
        .writeHead(status, { "content-type": "application/json", ...headers })
        .end(JSON.stringify(json));
    const asked = (name) => url.searchParams.get(name);
    switch (url.pathname) {
      case "/.well-known/oauth-protected-resource":
        return send(200, { resource: origin, authorization_servers: [origin], scopes_supported: ["read"] });
      case "/.well-known/oauth-authorization-server": {
        const names = ["authorization", "token", "registration"];
        const endpoints = Object.fromEntries(names.map((name) => [`${name}_endpoint`, `${origin}/${name}`]));
        return send(200, { issuer: origin, code_challenge_methods_supported: ["S256"], ...endpoints });
      }
      case "/registration":
        return send(201, { client_id: "registered", redirect_uris: JSON.parse(body).redirect_uris });
      case "/authorization":
        return send(302, {}, { location: `${asked("redirect_uri")}?code=a-code&state=${asked("state")}` });
      case "/token":
        return send(200, { access_token: TOKEN, token_type: "Bearer" });
      case "/mcp":
        break;
      default:
        return send(404, {});
    }
    if (request.method !== "POST") return send(405, {});
    if (request.headers.authorization !== `Bearer ${TOKEN}`)
      return send(401, {}, { "www-authenticate": "Bearer" });
    const { id, method } = JSON.parse(body);
    if (id === undefined) return send(202);
    const result = {
      initialize: {
        protocolVersion: "2025-11-25",
        capabilities: { tools: {} },
        serverInfo: { name: "s", version: "1" },
      },
      "tools/list": {
        tools: [{ name: "find", description: "Finds <b>pages</b>.", inputSchema: { type: "object" } }],
      },
    }[method];
    send(200, {
      jsonrpc: "2.0",
      id,
      ...(result ? { result } : { error: { code: -32601, message: "no such method" } }),
    });
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { url: `${origin}/mcp`, close: () => server.close().closeAllConnections() };
}
