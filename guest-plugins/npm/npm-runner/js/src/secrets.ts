// A plugin never sees a secret. It gets a stand-in, and where it sends that, the host sends the secret.
import { launch, native } from "./boot.ts";

const PREFIX = "dsh-secret-stand-in-";
const grants = (launch.grants.http ?? []).filter((grant) => grant.secret);

export const secretNames: string[] = grants.map((grant) => grant.secret!.name);
export const isGranted = (name: string): boolean => secretNames.includes(name);

/** Gives undefined unless the secret is granted and set. */
export function standInFor(name: string): string | undefined {
  const grant = grants.find((grant) => grant.secret!.name === name);
  try {
    if (grant) native.checkRequest(grant.origin, name);
    return grant && PREFIX + name;
  } catch {
    return undefined;
  }
}

/** The name of the secret whose stand-in is in `text`. */
export function secretIn(text: string): string | undefined {
  return new RegExp(`${PREFIX}(\\w+)`).exec(text)?.[1];
}
