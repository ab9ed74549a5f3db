/** A label, annotation or tag, and the software that writes it. With no `value`, any value matches. */
export interface Mark {
  by: string;
  key: string | RegExp;
  value?: string | RegExp;
}
