// A plugin's config schema, and how each kind of value is typed into a field.

export interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  minimum?: number;
  maximum?: number;
  items?: Schema;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  anyOf?: Schema[];
  oneOf?: Schema[];
  $ref?: string;
  $defs?: Record<string, Schema>;
}

/** `lines` is a list of strings, one on each line. */
export type Kind = "table" | "choice" | "text" | "number" | "lines" | "json";

/** Why a field's text is no value. */
export type Mistake = "duration" | "integer" | "number" | "range" | "list" | "table" | "json";

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000 };

/** Follows a reference, and leaves out the null of an optional value. */
export function plain(schema: Schema, root: Schema): Schema {
  const { $ref, anyOf, oneOf, ...own } = schema;
  const forms = (anyOf ?? oneOf ?? []).filter(({ type }) => type !== "null");
  const inner = $ref ? root.$defs?.[$ref.replace("#/$defs/", "")] : forms.length === 1 ? forms[0] : undefined;
  if (inner) return { ...plain(inner, root), ...own };
  const named = forms.map((form) => form.enum ?? (form.const === undefined ? undefined : [form.const]));
  const types = [own.type ?? []].flat().filter((type) => type !== "null");
  const choices = own.enum ?? (named.includes(undefined) ? [] : named.flat());
  return {
    ...own,
    ...(types.length === 1 && { type: types[0] }),
    enum: types.join() === "boolean" ? [true, false] : choices.filter((choice) => choice !== null),
  };
}

/** The schema of each member, if it is a table whose keys the user names. */
export function memberOf({ additionalProperties }: Schema): Schema | undefined {
  return typeof additionalProperties === "object" ? additionalProperties : undefined;
}

export function schemaAt(root: Schema, path: string[]): Schema {
  const step = (table: Schema, key: string): Schema =>
    plain((valueAt(table.properties, [key]) as Schema | undefined) ?? memberOf(table) ?? {}, root);
  return path.reduce(step, root);
}

export function valueAt(all: unknown, path: string[]): unknown {
  const step = (table: unknown, key: string): unknown =>
    table instanceof Object && Object.hasOwn(table, key)
      ? (table as Record<string, unknown>)[key]
      : undefined;
  return path.reduce(step, all) ?? undefined;
}

export function kindOf(schema: Schema): Kind {
  if (schema.properties || memberOf(schema)) return "table";
  if (schema.enum?.length) return "choice";
  if (schema.type === "string") return "text";
  if (schema.type === "integer" || schema.type === "number") return "number";
  return schema.type === "array" && schema.items?.type === "string" ? "lines" : "json";
}

/** `valueOf` gives the same value back. */
export function textOf(schema: Schema, value: unknown): string {
  const kind = kindOf(schema);
  if (value === undefined) return "";
  if (typeof value === "string" && (kind === "text" || schema.enum?.includes(value))) return value;
  if (kind === "lines" && Array.isArray(value) && value.length > 0) {
    const lines = value.join("\n");
    if (JSON.stringify(listOf(lines)) === JSON.stringify(value)) return lines;
  }
  return JSON.stringify(value, null, 2);
}

/** An empty field gives null, which takes the key out of the file. */
export function valueOf(
  schema: Schema,
  name: string,
  text: string,
): { value: unknown } | { mistake: Mistake } {
  const kind = kindOf(schema);
  if (kind === "text" ? text === "" : text.trim() === "") return { value: null };
  if (kind === "text" || schema.enum?.includes(text)) return { value: text };
  if (kind === "number") return numberOf(schema, name.endsWith("_ms"), text);
  const value = kind === "lines" ? listOf(text) : parsed(text);
  if (value !== undefined) return { value };
  return { mistake: schema.type === "array" ? "list" : schema.type === "object" ? "table" : "json" };
}

function numberOf(schema: Schema, isTime: boolean, text: string): ReturnType<typeof valueOf> {
  // NFKC turns the digits of a Chinese keyboard into plain ones.
  const [, digits, unit] =
    /^([-+]?\d[\d_]*(?:\.\d+)?(?:e-?\d+)?) *([a-z]*)$/.exec(text.normalize("NFKC").trim()) ?? [];
  const factor = unit === "" ? 1 : isTime && unit ? UNIT_MS[unit] : undefined;
  const exact = Number(digits?.replaceAll("_", "")) * (factor ?? NaN);
  const value = unit ? Math.round(exact) : exact;
  if (schema.type === "integer" ? !Number.isSafeInteger(value) : !Number.isFinite(value))
    return { mistake: isTime ? "duration" : schema.type === "integer" ? "integer" : "number" };
  return value < (schema.minimum ?? value) || value > (schema.maximum ?? value)
    ? { mistake: "range" }
    : { value };
}

/** A list that lines cannot hold, such as an empty one, is typed as JSON. */
function listOf(text: string): unknown[] | undefined {
  if (/^\s*\[\s*["'\]]/.test(text)) return parsed(text) as unknown[] | undefined;
  return text.split("\n").flatMap((line) => line.trim() || []);
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
