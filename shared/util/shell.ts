// A backtick would end the span that marks a command, so it is written as an octal escape.
const quote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''").replaceAll("`", () => "'$'\\140''")}'`;

/** A command to suggest, in backticks. Each value is one shell word, whatever it holds. */
export const command = (parts: TemplateStringsArray, ...values: string[]): string =>
  `\`${String.raw({ raw: parts }, ...values.map(quote))}\``;

export const commandOf = (words: readonly string[]): string => `\`${words.map(quote).join(" ")}\``;
