import { printable } from "../util/text.ts";
import { splitAtCommands } from "./text.ts";

/** Escapes text for Markdown, so that it cannot form markup, a link, a mention or a table cell. */
export const markdownText = (text: string): string =>
  printable(text)
    .replace(/[\\`*_[\]<>|~&!$]/g, "\\$&")
    .replace(/[@#](?=\w)|:(?=\/\/|\w+:)|(?<=www)\./g, "$&\u200b");

/** Escapes text for Markdown, and formats any commands that the text suggests as inline code. */
export const markdownProse = (text: string): string =>
  splitAtCommands(text)
    .map((part, index) => (index % 2 === 1 ? `\`${printable(part).replaceAll("|", "\\|")}\`` : markdownText(part)))
    .join("");

/**
 * Renders a Markdown table. The cells must already be escaped as Markdown. To align a column to the right, start its
 * heading with `>`.
 */
export function markdownTable(headings: readonly string[], rows: readonly (readonly string[])[]): string[] {
  const line = (cells: readonly string[]): string => `| ${cells.join(" | ")} |`;
  return [
    line(headings.map((heading) => heading.replace(/^>/, ""))),
    line(headings.map((heading) => (heading.startsWith(">") ? "--:" : "---"))),
    ...rows.map(line),
  ];
}
