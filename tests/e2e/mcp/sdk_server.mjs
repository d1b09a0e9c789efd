// A server made with the official TypeScript SDK, with the tools of sdk_server.py. With `http`, it prints its port.

import { existsSync } from "node:fs";
import { createServer } from "node:http";
import process from "node:process";
import { setTimeout } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const say = (text) => ({ content: [{ type: "text", text }] });
const grown = [];
const handler = process.argv[2] === "http" ? createMcpHandler(make) : undefined;

function make({ era }) {
  const server = new McpServer({ name: "typescript", version: "1" });
  const tool = (name, shape, run) => server.registerTool(name, { inputSchema: z.object(shape) }, run);
  tool("add", { a: z.int().meta({ "x-mcp-header": "A" }), b: z.int() }, ({ a, b }) => ({
    ...say("Added."),
    structuredContent: { sum: a + b },
  }));
  tool("work", { until: z.string() }, async ({ until }, { mcpReq }) => {
    const params = { progressToken: mcpReq._meta.progressToken, progress: 1, total: 2, message: "half" };
    await mcpReq.notify({ method: "notifications/progress", params });
    while (!existsSync(until)) await setTimeout(10);
    return say(era === "modern" ? "2026-07-28" : "2025-11-25");
  });
  tool("greet", {}, (_, { mcpReq }) => {
    const { action, content } = mcpReq.inputResponses?.person ?? {};
    if (action) return say(action === "accept" ? `${content.name} is ${content.age}` : action);
    const properties = { name: { type: "string" }, age: { type: "integer", minimum: 1, default: 30 } };
    const requestedSchema = { type: "object", properties, required: ["name"] };
    const person = inputRequired.elicit({ message: "Who are you?", requestedSchema });
    return inputRequired({ inputRequests: { person } });
  });
  tool("where", {}, (_, { mcpReq }) => {
    const roots = mcpReq.inputResponses?.roots?.roots;
    if (roots) return say(roots.map((root) => root.uri).join(" "));
    return inputRequired({ inputRequests: { roots: inputRequired.listRoots() } });
  });
  tool("grow", { name: z.string() }, ({ name }) => {
    grown.push(name);
    if (handler) handler.notify.toolsChanged();
    else tool(name, {}, () => say("new"));
    return say("grown");
  });
  for (const name of grown) tool(name, {}, () => say("new"));
  return server;
}

if (handler) {
  const http = createServer(toNodeHandler(handler));
  http.listen(0, "127.0.0.1", () => process.stdout.write(`at ${http.address().port}.\n`));
} else {
  serveStdio(make);
}
