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
   * How `pv-auditor doctor` tests the alert channel. If several channels share an address, only one of them has a
   * check.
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
   * Whether alerts depend on this address. False for the stack's default SNS topic when alerts also go to another
   * channel, since that topic then needs no subscriber.
   */
  isReliedOn: boolean;
  /** Whether to test the channel's encryption key. There is no need to if the channel has accepted a test message. */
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
