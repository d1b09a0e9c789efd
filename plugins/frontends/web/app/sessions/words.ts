// The start of a reply as one plain line, for a row that has no room to draw Markdown.

import { Lexer, type MarkedToken, type Token } from "marked";

export function plainWords(reply: string): string {
  return blocks(Lexer.lex(reply)).replace(/\s+/g, " ").trim();
}

function blocks(tokens: Token[]): string {
  return tokens.map(textOf).join(" ");
}

function inline(tokens: Token[]): string {
  return tokens.map(textOf).join("");
}

function textOf(given: Token): string {
  const token = given as MarkedToken;
  switch (token.type) {
    case "table":
      return [token.header, ...token.rows]
        .map((cells) => cells.map(({ tokens }) => inline(tokens)).join(", "))
        .join(" · ");
    case "list":
      return token.items.map(({ tokens }) => blocks(tokens)).join(" · ");
    case "blockquote":
      return blocks(token.tokens);
    default:
      return "tokens" in token && token.tokens ? inline(token.tokens) : "text" in token ? token.text : " ";
  }
}
