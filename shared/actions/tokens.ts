import { base64url, CompactSign, compactVerify, errors, jwtVerify, SignJWT } from "jose";
import type { Offer } from "../model/report.ts";

export const ANSWERS = ["keep", "delete"] as const;
export type Answer = (typeof ANSWERS)[number];

/** A person's identity, as the sign-in provider gives it. */
export interface Identity {
  name: string;
  /** The person's email address, present only if the sign-in provider has verified it. */
  email?: string;
  /** The person's groups at the sign-in provider, limited to the groups that pv-auditor's config names. */
  groups: string[];
  /**
   * The details that the sign-in provider did not supply, such as the person's groups. If pv-auditor refuses the person
   * access, it names these missing details as a possible reason.
   */
  lacks: ("verified-email" | "groups" | "too-many-groups")[];
}

/** The payload of each kind of signed token. A token of one kind is never accepted as another kind. */
export interface Grants {
  /**
   * The token in an alert's link. It can be used once, to approve one plan for one finding. A link of kind `view` only
   * shows the finding, and cannot approve anything.
   */
  link: { scope: string; key: string; kind: Offer | "snooze" | "dismiss" | "view"; plan: string; jti: string };
  /**
   * The token in a link of a "Do you still need this?" alert. It can be used once, to give one answer (keep or delete)
   * for the findings that the alert asks about.
   */
  answer: { question: string; answer: Answer };
  /**
   * The token that opens one action's web page, where the action can be cancelled or undone. After `undoUntil` the
   * token still opens the page, but cannot undo the action.
   */
  action: { id: string; undoUntil?: number };
  dashboard: { name: string; approver: boolean };
  /**
   * The token for a browser session. `approver` says whether the user may approve actions, and is set only if the
   * session began from a signed dashboard link. `provider` is a hash of the sign-in settings.
   */
  session: { name: string; jti: string; approver?: boolean; provider?: string } & Partial<Omit<Identity, "name">>;
  "sign-in": { state: string; nonce: string; verifier: string; asked: boolean };
  /**
   * A signed record that a person approved an action. The job that runs actions (`act`) verifies the signature, so that
   * someone who can write to pv-auditor's database still cannot forge an approval.
   */
  approval: { id: string; plan: string; by: string; startsAt: number };
}

export class TokenError extends Error {
  override name = "TokenError";
  readonly expired: boolean;
  readonly kind: keyof Grants;

  constructor(kind: keyof Grants, expired: boolean) {
    super(expired ? "it has expired" : "its signature does not match");
    this.kind = kind;
    this.expired = expired;
  }
}

export type Verified<Kind extends keyof Grants> = Grants[Kind] & { expiresAt: number };

const SHORTEST_KEY = 32;

export class Tokens {
  readonly #secret: () => Promise<string>;
  readonly #now: () => number;

  /**
   * The signing secret holds one or more keys, separated by spaces. Tokens are signed with the first key and can be
   * verified with any of the keys, so that keys can be rotated.
   */
  constructor(secret: () => Promise<string>, now: () => number) {
    this.#secret = secret;
    this.#now = now;
  }

  async sign<Kind extends keyof Grants>(kind: Kind, grant: Grants[Kind], expiresAt: number): Promise<string> {
    const [key] = (await this.#keys()) as [Uint8Array];
    const exp = Math.floor(expiresAt / 1000);
    if (kind === "link") return signShortLink(grant as Grants["link"], exp, key);
    return new SignJWT({ ...grant })
      .setProtectedHeader({ alg: "HS256" })
      .setAudience(kind)
      .setExpirationTime(exp)
      .sign(key);
  }

  async verify<Kind extends keyof Grants>(kind: Kind, token: string): Promise<Verified<Kind>> {
    const grant = await this.verifyEvenIfExpired(kind, token);
    if (grant.expiresAt <= this.#now()) throw new TokenError(kind, true);
    return grant;
  }

  async verifyEvenIfExpired<Kind extends keyof Grants>(kind: Kind, token: string): Promise<Verified<Kind>> {
    // The last character of a Base64 string has unused bits, so a signature could be altered there and still verify.
    // Only the canonical encoding of a signature is accepted.
    const signature = token.slice(token.lastIndexOf(".") + 1);
    if (Buffer.from(signature, "base64url").toString("base64url") !== signature) throw new TokenError(kind, false);

    const options = { algorithms: ["HS256"], audience: kind, requiredClaims: ["exp"], currentDate: new Date(0) };
    for (const key of await this.#keys()) {
      try {
        // A link's token is normally shortened by leaving out the JWT header, so it has two dot-separated parts. A
        // token with three parts is an ordinary JWT.
        if (kind === "link" && token.split(".").length === 2)
          return (await verifyShortLink(token, key)) as Verified<Kind>;
        const { payload } = await jwtVerify<Grants[Kind]>(token, key, options);
        return { ...payload, expiresAt: Number(payload.exp) * 1000 };
      } catch (error) {
        if (!(error instanceof errors.JWSSignatureVerificationFailed)) break;
      }
    }
    throw new TokenError(kind, false);
  }

  async #keys(): Promise<Uint8Array[]> {
    return parseSigningKeys(await this.#secret());
  }
}

export function parseSigningKeys(secret: string): Uint8Array[] {
  const keys = secret.split(/\s+/);
  if (keys.some((key) => key.length < SHORTEST_KEY))
    throw new Error(`every signing key needs ${SHORTEST_KEY} characters or more`);
  return keys.map((key) => Buffer.from(key));
}

// A link's token must be short, because an alert holds about thirty links and Slack limits a message's length. So the
// token is a JWS with no field names in its payload, and with its header left off. The header is always LINK_HEADER,
// which no other kind of token uses.
const LINK_HEADER = { alg: "HS256", typ: "link" };

async function signShortLink(
  { scope, key, kind, plan, jti }: Grants["link"],
  exp: number,
  secret: Uint8Array,
): Promise<string> {
  const payload = Buffer.from([exp, kind, plan, jti, scope, key].join("\n"));
  const token = await new CompactSign(payload).setProtectedHeader(LINK_HEADER).sign(secret);
  return token.slice(token.indexOf(".") + 1);
}

async function verifyShortLink(token: string, secret: Uint8Array): Promise<object> {
  const whole = `${base64url.encode(JSON.stringify(LINK_HEADER))}.${token}`;
  const { payload } = await compactVerify(whole, secret, { algorithms: [LINK_HEADER.alg] });
  const [exp, kind, plan = "", jti = "", scope = "", ...key] = Buffer.from(payload).toString().split("\n");
  return { scope, key: key.join("\n"), kind: kind as Grants["link"]["kind"], plan, jti, expiresAt: Number(exp) * 1000 };
}
