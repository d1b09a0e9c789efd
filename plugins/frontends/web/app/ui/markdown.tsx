// Markdown, drawn from its tokens. No part of the text is ever parsed as HTML.

import { Lexer, type MarkedToken, type Token, Tokenizer, type Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useMemo } from "preact/hooks";

import { CodeBlock } from "./code.tsx";
import { Icon } from "./parts.tsx";

/** The lexer's time is not linear for every text, so a longer one is shown as it is. */
const PARSED_CHARS = 100_000;

export function Markdown({ text }: { text: string }): VNode {
  const blocks = useMemo(() => lex(text), [text]);
  return (
    <div class="markdown">
      {blocks?.map((token) => <Block token={token} />) ?? <p class="plain">{text}</p>}
    </div>
  );
}

/** CommonMark wants a space after `**注意：**`, and Chinese has none. */
class Lenient extends Tokenizer {
  override emStrong(source: string, masked: string, before?: string): Tokens.Em | Tokens.Strong | undefined {
    const [raw, text] = /^\*\*(?!\s)([^*`\n]+)(?<!\s)\*\*(?!\*)/.exec(source) ?? [];
    if (!raw || !text || !/\p{sc=Han}|[：，。”]/u.test(text)) return super.emStrong(source, masked, before);
    return { type: "strong", raw, text, tokens: this.lexer.inlineTokens(text) };
  }
}

function lex(text: string): Token[] | undefined {
  try {
    return text.length > PARSED_CHARS
      ? undefined
      : Lexer.lex(text, { gfm: true, breaks: true, tokenizer: new Lenient() });
  } catch {
    // It nests deeper than the stack.
    return undefined;
  }
}

/** While a reply streams, only its last block is drawn again. */
function Block({ token }: { token: Token }): VNode {
  return useMemo(() => <>{draw(token)}</>, [token.raw]);
}

function all(tokens: Token[] = []): ComponentChildren {
  return tokens.map(draw);
}

function draw(given: Token): ComponentChildren {
  const token = given as MarkedToken;
  switch (token.type) {
    case "paragraph":
      return <p>{all(token.tokens)}</p>;
    case "heading":
      return h(`h${token.depth}`, null, all(token.tokens));
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, all(token.tokens));
    case "hr":
    case "br":
      return h(token.type, null);
    case "code":
      return <CodeBlock text={token.text} language={token.lang?.split(/\s/)[0]} />;
    case "codespan":
      return <code>{token.text}</code>;
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled />;
    case "table":
      return table(token);
    case "link":
      return link(token.href, all(token.tokens));
    case "image":
      // Loading it would tell its server whatever the model put in the address.
      return link(token.href, [<Icon name="image" />, " ", token.text || token.href]);
    case "text":
      return token.tokens ? all(token.tokens) : token.text.replace(/&#?\w+;/g, character);
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="plain">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return null;
  }
}

function link(address: string, label: ComponentChildren): VNode {
  if (!/^(https?|mailto):/i.test(address)) return <span title={address}>{label}</span>;
  return (
    <a href={address} title={address} target="_blank" rel="noreferrer">
      {label}
    </a>
  );
}

function table({ header, rows }: Tokens.Table): VNode {
  const row = (cells: Tokens.TableCell[]): VNode => (
    <tr>
      {cells.map(({ header, align, tokens }) => h(header ? "th" : "td", { class: align }, all(tokens)))}
    </tr>
  );
  return (
    <table>
      <thead>{row(header)}</thead>
      <tbody>{rows.map(row)}</tbody>
    </table>
  );
}

function character(entity: string): string {
  return new DOMParser().parseFromString(`<body>${entity}`, "text/html").body.textContent;
}
