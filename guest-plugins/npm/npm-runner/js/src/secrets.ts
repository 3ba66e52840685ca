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

/** Takes out each parameter of a URL or a form whose value is a stand-in. The host adds the one that the grant names. */
export function withoutStandIns(text: string): string {
  const parameter = new RegExp(`(^|[?&])[^?&=#]+=${PREFIX}\\w+(&?)`, "g");
  return text.replace(parameter, (_, before, after) => (after ? before : ""));
}

/** The same for the fields of a JSON object. */
export function withoutStandInFields(json: string): string {
  const fields = Object.entries(JSON.parse(json)).filter(([, value]) => !String(value).startsWith(PREFIX));
  return JSON.stringify(Object.fromEntries(fields));
}

/** Whether a grant has the host put this secret in the query, or in a field of the body. */
export function isSentIn(place: "query" | "field", name: string): boolean {
  return grants.some(({ secret }) => secret!.name === name && secret![place]);
}
