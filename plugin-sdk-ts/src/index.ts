/**
 * Write a plugin for dshd. This one gives the model a tool:
 *
 *     import { type Plugin, s } from "dshd";
 *
 *     export default function (plugin: Plugin): void {
 *       plugin.tool({
 *         name: "count_words",
 *         description: "Count the words in a text.",
 *         input: { text: s.string() },
 *         run: ({ text }) => text.match(/\S+/g)?.length ?? 0,
 *       });
 *     }
 */

export type { SetUp, Undo } from "./activation.ts";
export type * as api from "./api.ts";
export { Code, type Events, type Methods, type Points } from "./api.ts";
export type { Call } from "./call.ts";
export type { Client, Logged, Session, Update } from "./client.ts";
export { requestAt, textOf } from "./content.ts";
export type { Answer, Event, Method, Params, Payload, Point, Result } from "./contracts.ts";
export type { Cx, Offered } from "./cx.ts";
export type { Declare, Handler, ListenerOptions, Next, ToolDefinition, WrapOptions } from "./declare.ts";
export { Shown } from "./declare.ts";
export { RpcError } from "./errors.ts";
export { Fold } from "./fold.ts";
export { type Lifecycle, Plugin, Service } from "./plugin.ts";
export { type Infer, s, type Schema } from "./schema.ts";
export { connect } from "./socket.ts";
