import type { Channel } from "./channel.ts";
import { SLACK } from "./slack.ts";
import { SNS_JSON, SNS_TEXT } from "./sns.ts";
import { TEAMS } from "./teams.ts";
import { WEBHOOK } from "./webhook.ts";

export const CHANNELS: readonly Channel[] = [SLACK, TEAMS, WEBHOOK, SNS_TEXT, SNS_JSON];
