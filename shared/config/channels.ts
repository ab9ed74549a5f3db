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
  teams: { description: "A secret that holds the URL of a Microsoft Teams Workflows webhook, for alerts." },
  webhook: { description: "A secret that holds a URL, to which pv-auditor posts each alert as JSON." },
  webhookSecret: { description: "A secret with the key (whsec_…) that signs webhook alerts.", goesWith: "webhook" },
  sns: {
    plain: { pattern: /^arn:aws[\w-]*:sns:[\w-]+:\d{12}:[\w-]+$/, hint: "expected the ARN of a standard SNS topic" },
    description: "The ARN of an SNS topic for alerts. If alerts.sns is unset, pv-auditor on Lambda creates a topic.",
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
