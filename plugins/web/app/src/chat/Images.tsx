// Attached images, which open at full size.
import "./chat.css";
import { X } from "lucide-react";
import { useState } from "react";
import { keyed } from "../api/key";
import type { Attachment } from "../api/types";
import { t } from "../i18n";
import { IconButton } from "../ui/Button";
import { Dialog } from "../ui/Dialog";

function Picture({ image }: { image: Attachment }) {
  return (
    <img
      src={keyed(`/api/image/${encodeURIComponent(image.attachmentId)}`)}
      alt={image.name ?? t("Image")}
      width={image.width}
      height={image.height}
    />
  );
}

export function Images({ images, onRemove }: { images: Attachment[]; onRemove?: (place: number) => void }) {
  const [enlarged, enlarge] = useState<Attachment>();
  if (images.length === 0) return null;
  return (
    <div className="images row wrap">
      {images.map((image, place) => (
        <span key={place}>
          <button type="button" onClick={() => enlarge(image)}>
            <Picture image={image} />
          </button>
          {onRemove && (
            <IconButton kind="plain" icon={X} label={t("Remove")} onClick={() => onRemove(place)} />
          )}
        </span>
      ))}
      {enlarged && (
        <Dialog
          wide
          title={enlarged.name ?? `${enlarged.width} × ${enlarged.height}`}
          onClose={() => enlarge(undefined)}
        >
          <div className="enlarged">
            <Picture image={enlarged} />
          </div>
        </Dialog>
      )}
    </div>
  );
}
