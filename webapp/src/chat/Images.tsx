import { useCall } from "../api/hooks";
import type { Image } from "../log/events";

export function Images({ images }: { images: Image[] }) {
  return (
    images.length > 0 && (
      <div className="images">
        {images.map((image, index) => (
          <StoredImage key={index} {...image} />
        ))}
      </div>
    )
  );
}

function StoredImage({ attachmentId, mediaType, name, width, height }: Image) {
  const { value, error } = useCall("ui.sessions/image", { id: attachmentId });
  return (
    <img src={value && `data:${mediaType};base64,${value}`} alt={error ?? name ?? ""} width={width} height={height} />
  );
}
