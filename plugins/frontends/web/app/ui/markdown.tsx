// Markdown, drawn from its tokens. No part of the text is ever parsed as HTML.

import { Lexer, type MarkedToken, type Token, Tokenizer, type Tokens } from "marked";
import { type ComponentChildren, h, type VNode } from "preact";
import { useContext, useMemo } from "preact/hooks";

import { CodeBlock } from "./code.tsx";
import { Icon } from "./parts.tsx";
import { joinPath, PathLink, PathsContext, placeOf, withPathLinks } from "./paths.tsx";
import { t } from "./text.ts";

/** The lexer's time is not linear for every text, so a longer one is shown as it is. */
const PARSED_CHARS = 100_000;

export function Markdown({ text }: { text: string }): VNode {
  // A file's lines are wrapped for its source, and a reply's where they are meant to break.
  const breaks = !useContext(PathsContext)?.document;
  const blocks = useMemo(() => lex(text, breaks), [text]);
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

function lex(text: string, breaks: boolean): Token[] | undefined {
  try {
    return text.length > PARSED_CHARS
      ? undefined
      : Lexer.lex(text, { gfm: true, breaks, tokenizer: new Lenient() });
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
      return (
        <PathLink {...placeOf(token.text)}>
          <code>{token.text}</code>
        </PathLink>
      );
    case "list": {
      const items = token.items.map((item) => <li>{all(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "checkbox":
      return <input type="checkbox" checked={token.checked} disabled aria-label={t("Done")} />;
    case "table":
      return table(token);
    case "link":
      return <Link address={token.href}>{all(token.tokens)}</Link>;
    case "image":
      return <Image address={token.href} label={token.text} />;
    case "text":
      return token.tokens ? all(token.tokens) : withPathLinks(token.text.replace(/&#?\w+;/g, character));
    case "escape":
      return token.text;
    case "html":
      return token.block ? <p class="plain">{token.raw.trimEnd()}</p> : token.raw;
    default:
      return null;
  }
}

function Link({ address, children }: { address: string; children: ComponentChildren }): VNode {
  const paths = useContext(PathsContext);
  // A link holds no further link.
  const inner = useMemo(() => paths && { ...paths, isInLink: true }, [paths]);
  const label = <PathsContext.Provider value={inner}>{children}</PathsContext.Provider>;
  if (paths?.isInLink) return label;
  if (/^(https?|mailto):/i.test(address))
    return (
      <a href={address} title={address} target="_blank" rel="noreferrer">
        {label}
      </a>
    );
  if (address.startsWith("#") && paths?.document)
    return (
      <a href={location.hash} onClick={(event) => showHeading(event, decoded(address.slice(1)))}>
        {label}
      </a>
    );
  const { path, line } = placeOf(decoded(address.replace(/^file:\/\/|\?[^#]*|#(?!L\d).*/g, "")));
  return (
    <span title={address}>
      <PathLink path={resolved(path, paths?.document?.folder)} line={line} takesFolder>
        {label}
      </PathLink>
    </span>
  );
}

/** Loading one from a server would tell it whatever the model put in the address. */
function Image({ address, label }: { address: string; label: string }): VNode {
  const document = useContext(PathsContext)?.document;
  if (document && !/^([a-z][\w+.-]*:|\/\/)/i.test(address))
    return (
      <document.Image
        path={resolved(decoded(address.replace(/[?#].*/, "")), document.folder)}
        label={label}
      />
    );
  return (
    <Link address={address}>
      <Icon name="image" /> {label || address}
    </Link>
  );
}

/** In a file, as on GitHub, a slash at the start stands for the top of the project. */
function resolved(path: string, folder?: string): string {
  return folder === undefined || !path ? path : path.startsWith("/") ? `.${path}` : joinPath(folder, path);
}

function decoded(address: string): string {
  try {
    return decodeURIComponent(address);
  } catch {
    return address;
  }
}

function showHeading(event: Event, name: string): void {
  event.preventDefault();
  const headings = (event.target as Element).closest(".markdown")!.querySelectorAll("h1, h2, h3, h4, h5, h6");
  const nameOf = ({ textContent }: Element): string =>
    textContent
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-");
  [...headings].find((heading) => nameOf(heading) === name.toLowerCase())?.scrollIntoView();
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
