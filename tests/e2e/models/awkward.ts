// Tools whose schemas and results strict servers refuse, and every repair for the models that ask for it.
import { Code, type Plugin } from "dshd";

const text = { type: "string" };
const SCHEMAS: Record<string, object> = {
  find: {
    anyOf: [
      { type: "object", properties: { id: text }, required: ["id"] },
      { type: "object", properties: { title: text, like: { $ref: "#/anyOf/0/properties/id" } } },
    ],
  },
  store: {
    type: "object",
    properties: { value: true, tags: { type: "array" }, kind: { enum: ["text/plain", 2] } },
    required: ["value", "undefined"],
  },
  draw: {
    $ref: "#/$defs/node",
    $defs: {
      node: {
        type: "object",
        properties: {
          shape: { oneOf: [{ const: "box" }, { const: "line" }] },
          label: { type: ["string", "null"], maxLength: 20 },
          children: { type: "array", items: { $ref: "#/$defs/node" } },
        },
      },
    },
  },
};

export default function (plugin: Plugin): void {
  for (const [name, input] of Object.entries(SCHEMAS)) {
    plugin.contribute("tools", name, { description: "Does nothing.", input, readOnly: true }, () => ({
      value: "",
    }));
  }
  // As a browser's tool does when it fails: it shows the screen.
  plugin.wrap("tools/post-execute", async ({ name, arguments: given }, next) => {
    const output = await next();
    const fails = name === "read_image" && JSON.stringify(given).includes("failed");
    return fails ? { ...output, error: Code.FAILED } : output;
  });
  plugin.wrap("agent/request", async (_, next) => {
    const header = await next();
    const repairs = { strictRoles: true, plainSchemas: true, withoutTools: ["glob"], withoutReasoning: true };
    return header.model.startsWith("repaired-") ? { ...header, repairs } : header;
  });
}
