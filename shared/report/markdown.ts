import { printable } from "../util/text.ts";
import { splitAtCommands } from "./text.ts";

/** Escapes text for Markdown, so that it cannot form markup, a link, a mention or a table cell. */
export const markdownText = (text: string): string =>
  printable(text)
    .replace(/[\\`*_[\]<>|~&!$]/g, "\\$&")
    .replace(/[@#](?=\w)|:(?=\/\/|\w+:)|(?<=www)\./g, "$&\u200b");

/** Prose whose suggested commands become code. */
export const markdownProse = (text: string): string =>
  splitAtCommands(text)
    .map((part, index) => (index % 2 === 1 ? `\`${printable(part).replaceAll("|", "\\|")}\`` : markdownText(part)))
    .join("");

/** The cells must be Markdown already. A heading that starts with `>` is aligned right. */
export function markdownTable(headings: readonly string[], rows: readonly (readonly string[])[]): string[] {
  const line = (cells: readonly string[]): string => `| ${cells.join(" | ")} |`;
  return [
    line(headings.map((heading) => heading.replace(/^>/, ""))),
    line(headings.map((heading) => (heading.startsWith(">") ? "--:" : "---"))),
    ...rows.map(line),
  ];
}
