import type { ChannelSettings } from "../../config/channels.ts";
import type { Secrets } from "../../config/secrets.ts";
import type { Linked } from "../linked.ts";

/** A service to which alerts can be sent, such as Slack, Teams, SNS or a webhook. */
export interface Channel {
  /** The channel's name is stored with each alert that is waiting to be sent, so the name must never change. */
  name: string;
  /**
   * Returns the address that an alert route has configured for this channel, if any. The address is logged, so it may
   * refer to a secret but must never contain one.
   */
  addressIn(route: ChannelSettings): string | undefined;
  /**
   * Sends a message, or throws DeliveryError. `mayRepeat` is true if an earlier attempt got no response, so the
   * recipient may already have the message.
   */
  send(linked: Linked, address: string, context: { secrets: Secrets; mayRepeat?: boolean }): Promise<void>;
  /**
   * How `pv-auditor doctor` tests the alert channel. If several channels send to the same address, as the two SNS
   * channels do, only one of them defines this test.
   */
  check?: {
    label: string;
    /**
     * Checks the alert channel's address without posting a message. Returns a description of the address's state, or
     * throws an error that says how to fix it.
     */
    probe(address: string, context: ProbeContext): Promise<string>;
  };
}

export interface ProbeContext {
  secrets: Secrets;
  /**
   * Whether people depend on this address to receive alerts. If true, an SNS topic with no subscriber fails its check.
   * False for the SNS topic that pv-auditor's own deployment creates, if alerts also go to another channel.
   */
  isReliedOn: boolean;
  /**
   * Whether to test the alert channel's encryption key. The test is not needed if the channel has just accepted a test
   * message.
   */
  testsKey: boolean;
}

/**
 * Why an alert could not be delivered:
 * - `rejected`: the channel refused this particular message, for example because it is too large.
 * - `rate-limited`: the channel asked pv-auditor to slow down.
 * - `unanswered`: the message was sent and no response came, so it may have arrived.
 * - `unavailable`: the channel is down, or refuses pv-auditor's requests.
 */
export type DeliveryFailure = "rejected" | "rate-limited" | "unanswered" | "unavailable";

export class DeliveryError extends Error {
  override name = "DeliveryError";
  readonly failure: DeliveryFailure;

  constructor(failure: DeliveryFailure, message: string, options?: ErrorOptions) {
    super(message, options);
    this.failure = failure;
  }
}

export const failedAs = (error: unknown, failure: DeliveryFailure): boolean =>
  error instanceof DeliveryError && error.failure === failure;
