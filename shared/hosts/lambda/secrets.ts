import { SecretsProvider } from "@aws-lambda-powertools/parameters/secrets";
import { SSMProvider } from "@aws-lambda-powertools/parameters/ssm";
import type { Secrets } from "../../config/secrets.ts";
import { clientConfig, isNamed, whyAwsFailed } from "../../providers/aws/session.ts";
import { InputError } from "../../util/errors.ts";

/** Secrets are cached only briefly, so that a rotated key is in use everywhere within a minute. */
const CACHE_SECONDS = 60;

/** Reads secrets from SSM Parameter Store (`ssm:/path`) and from Secrets Manager (`secretsmanager:name`). */
export class AwsSecrets implements Secrets {
  readonly #ssm: SSMProvider;
  readonly #secretsManager: SecretsProvider;

  constructor(region: string) {
    this.#ssm = new SSMProvider({ clientConfig: clientConfig(region) });
    this.#secretsManager = new SecretsProvider({ clientConfig: clientConfig(region) });
  }

  async read(reference: string): Promise<string> {
    const name = reference.slice(reference.indexOf(":") + 1);
    const inSsm = reference.startsWith("ssm:");
    const fail = (why: string, cause?: unknown): InputError =>
      new InputError(`the secret ${reference} could not be read: ${why}`, { cause });
    const value = await (inSsm
      ? this.#ssm.get(name, { decrypt: true, maxAge: CACHE_SECONDS })
      : this.#secretsManager.get(name, { maxAge: CACHE_SECONDS })
    ).catch((error: Error) => {
      const cause = error.cause ?? error;
      if (isNamed(cause, "ParameterNotFound", "ResourceNotFoundException"))
        throw fail("it does not exist in the stack's region", cause);
      throw fail(whyAwsFailed(cause, inSsm ? "ssm:GetParameter" : "secretsmanager:GetSecretValue"), cause);
    });
    if (typeof value !== "string" || !value.trim()) throw fail("it holds no text");
    return value.trim();
  }
}
