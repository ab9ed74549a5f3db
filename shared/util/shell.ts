// Messages enclose a suggested command in backticks, so a backtick inside the command is written as an octal escape.
const quote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''").replaceAll("`", () => "'$'\\140''")}'`;

/** Formats a command to suggest to the user, in backticks. Each interpolated value is quoted as one shell word. */
export const command = (parts: TemplateStringsArray, ...values: string[]): string =>
  `\`${String.raw({ raw: parts }, ...values.map(quote))}\``;

export const commandOf = (words: readonly string[]): string => `\`${words.map(quote).join(" ")}\``;
