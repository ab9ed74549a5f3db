import * as z from "zod";
import type { TextSetting } from "../providers/descriptor.ts";
import { CLOUDS } from "../providers/registry.ts";
import { isSafeUrl } from "../util/network.ts";

// This file has the schemas for values that several sections of the config share, such as names, URLs and secrets.

export const name = z.string().min(1);

export const secret = z
  .string()
  .regex(
    /^(ssm:\/[\w./-]+|secretsmanager:[\w/+=.@-]+|file:.+|env:[A-Za-z_]\w*)$/,
    "expected ssm:/path or secretsmanager:name or, for serve, file:PATH or env:NAME; the secret itself never goes in this file",
  );

export const url = (test: (url: URL) => boolean, hint: string): z.ZodString =>
  z.string().refine((text) => URL.canParse(text) && !new URL(text).username && test(new URL(text)), hint);

export const httpsUrl = url(isSafeUrl, "expected an https:// URL");

export function textSchemaOf({ pattern, hint, isLowerCased }: TextSetting): z.ZodString {
  const text = z.string(hint).regex(pattern, hint);
  return isLowerCased ? text.toLowerCase() : text;
}

export function optionalSchemaOf(setting: TextSetting): z.ZodType<string | undefined> {
  const text = textSchemaOf(setting);
  const optional = setting.default === undefined ? text.optional() : text.default(setting.default);
  return setting.description ? optional.describe(setting.description) : optional;
}

/** The schema of an AWS region name. AWS is the default cloud, and the one that the Lambda stack runs in. */
export const region = textSchemaOf(CLOUDS.default.config.location);
