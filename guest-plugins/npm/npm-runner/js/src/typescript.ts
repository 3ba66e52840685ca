// Turns TypeScript into JavaScript.
import { transform } from "sucrase";

export function toJavaScript(filePath: string, source: string): string {
  return transform(source, { filePath, transforms: ["typescript"], disableESTransforms: true }).code;
}
