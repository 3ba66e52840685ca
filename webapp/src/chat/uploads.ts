import { t } from "../shell/language";

/** What one message may carry, in base64, within the server's limit of 64 MiB. */
const MAX_TOTAL_LENGTH = 60 << 20;
const MAX_FILE_BYTES = 20 << 20;

export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/webp", "image/gif"];

export interface Upload {
  name: string;
  url: string;
}

export async function withFiles(uploads: Upload[], files: File[]): Promise<Upload[]> {
  const all = [...uploads, ...(await Promise.all(files.map(read)))];
  if (all.reduce((sum, { url }) => sum + url.length, 0) > MAX_TOTAL_LENGTH)
    throw new Error(t("These images are too large for one message."));
  return all;
}

function read(file: File): Promise<Upload> {
  return new Promise((resolve, reject) => {
    if (!IMAGE_TYPES.includes(file.type) || file.size > MAX_FILE_BYTES)
      throw new Error(`${file.name}: ${t("Attach a PNG, JPEG, WebP or GIF of up to 20 MB.")}`);
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, url: reader.result as string });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

export const toImagePayload = ({ name, url }: Upload) => ({ name, base64: url.slice(url.indexOf(",") + 1) });
