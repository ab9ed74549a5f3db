import type { TextSetting } from "../providers/descriptor.ts";

// The config keys of each alert channel. The schema, the checks and the stack's IAM policy are all built from this
// table. It is kept apart from the channels themselves, so that reading a config loads none of their clients.

interface ChannelKey {
  /** The pattern of the value, if it is not a secret. A key without a pattern holds a reference to a secret. */
  plain?: TextSetting;
  description?: string;
  /** For a key that is not an address, such as `webhookSecret`: the address key that must be set along with it. */
  goesWith?: string;
}

const KEYS = {
  slack: {},
  teams: { description: "The address of a Workflows webhook." },
  webhook: { description: "An address that is sent each message as JSON." },
  webhookSecret: { description: "The whsec_ key with which those messages are signed.", goesWith: "webhook" },
  sns: {
    plain: { pattern: /^arn:aws[\w-]*:sns:[\w-]+:\d{12}:[\w-]+$/, hint: "expected the ARN of a standard SNS topic" },
    description: "Under alerts, the default is a topic that the stack makes.",
  },
} satisfies Record<string, ChannelKey>;

export type ChannelKeyName = keyof typeof KEYS;

/** Where one route's alerts go. */
export type ChannelSettings = Partial<Record<ChannelKeyName, string>>;

export const CHANNEL_KEYS = Object.entries(KEYS).map(([name, key]: [string, ChannelKey]) => ({
  ...key,
  name: name as ChannelKeyName,
}));

export const ADDRESS_KEYS = CHANNEL_KEYS.filter(({ goesWith }) => !goesWith).map(({ name }) => name);

export const CHANNEL_SECRET_KEYS = CHANNEL_KEYS.filter(({ plain }) => !plain).map(({ name }) => name);
