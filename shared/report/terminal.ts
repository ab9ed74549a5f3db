import { styleText } from "node:util";
import wrapAnsi from "wrap-ansi";
import { printable } from "../util/text.ts";
import { splitAtCommands } from "./text.ts";

export type Style = Parameters<typeof styleText>[0];

export interface Screen {
  width: number;
  colour: boolean;
}

export const paint = ({ colour }: Screen, style: Style, text: string): string =>
  colour ? styleText(style, text, { validateStream: false }) : text;

/**
 * Wraps `text` to the screen's width. The first line starts with `lead`, and later lines are indented to match. A word
 * is never broken, because it may be the name of a resource.
 */
export function wrapIndented(screen: Screen, lead: string, text: string, style?: Style): string[] {
  const lines = wrap(printable(text), screen.width - lead.length);
  return lines.map(
    (line, index) => (index === 0 ? lead : " ".repeat(lead.length)) + (style ? paint(screen, style, line) : line),
  );
}

const wrap = (text: string, width: number): string[] =>
  text.length <= width && /^[ -~]*$/.test(text)
    ? [text]
    : wrapAnsi(text, Math.max(width, 20), { hard: false }).split("\n");

/** Wraps and indents text for the terminal, and puts each shell command in it on separate lines, ready to be pasted. */
export function withCommands(screen: Screen, lead: string, text: string): string[] {
  const indent = " ".repeat(lead.length);
  return splitAtCommands(text).flatMap((part, index) => {
    if (index % 2 === 1)
      return formatForPasting(printable(part), screen.width - lead.length - 2).map(
        (line) => `${indent}  ${paint(screen, "cyan", line)}`,
      );
    const prose = part.replace(/^[.,;]?\s*/, "").trimEnd();
    return prose ? wrapIndented(screen, index === 0 ? lead : indent, prose) : [];
  });
}

/**
 * Breaks a long shell command into lines joined by backslashes, so that it still runs when pasted. A word is never
 * split, even if it is wider than the screen.
 */
function formatForPasting(command: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of command.match(/(?:'[^']*'|\\.|[^\s'\\])+/g) ?? []) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length + 3 <= width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(last === undefined ? word : `  ${word}`);
  }
  return lines.map((line, index) => (index < lines.length - 1 ? `${line} \\` : line));
}
