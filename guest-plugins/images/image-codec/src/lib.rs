//! The attachment store's worker. It has no grants, so a malicious image that takes control of it gains nothing.

use dsh_sdk::Blob;
use dsh_sdk::attachments::{Bounds, Picture, Upload, codec};
use dsh_sdk::prelude::*;
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader};
use std::io::Cursor;

const JPEG_QUALITY: u8 = 85;

struct Codec;
export!(Codec: codec);

impl Plugin for Codec {
    type Config = NoConfig;

    async fn apply(_: Context, _: NoConfig) -> Result<()> {
        Ok(())
    }
}

impl codec::Guest for Codec {
    async fn normalize(_: &Context, upload: Upload, bounds: Bounds) -> Result<Picture> {
        let (image, format) = decode(&upload.bytes.to_vec(), upload.media_type.as_deref(), &bounds)?;
        let (original_width, original_height) = (image.width(), image.height());
        let (mut side, mut format) =
            (bounds.kept_side, if format == ImageFormat::Jpeg { format } else { ImageFormat::Png });
        loop {
            let fits = original_width.max(original_height) <= side;
            let scaled = if fits { image.clone() } else { image.thumbnail(side, side) };
            let bytes = encode(&scaled, format).map_err(invalid)?;
            if bytes.len() as u64 <= bounds.kept_bytes || side <= 1 {
                let (width, height, media_type) = (scaled.width(), scaled.height(), format.to_mime_type().into());
                return Ok(Picture {
                    bytes: Blob::new(&bytes),
                    media_type,
                    width,
                    height,
                    original_width,
                    original_height,
                });
            }
            // Detail is worth more than exact colours, so JPEG is tried before scaling down.
            if std::mem::replace(&mut format, ImageFormat::Jpeg) == ImageFormat::Jpeg {
                side = side * 3 / 4;
            }
        }
    }
}

/// Decodes an image and turns it upright. Its dimensions are checked before any pixel is decoded.
fn decode(bytes: &[u8], claimed: Option<&str>, bounds: &Bounds) -> Result<(DynamicImage, ImageFormat)> {
    let format = image::guess_format(bytes).ok().filter(ImageFormat::reading_enabled);
    let format =
        format.ok_or_else(|| Error::new("UNSUPPORTED_IMAGE_TYPE", "that is no PNG, JPEG, WebP or GIF image"))?;
    if let Some(claimed) = claimed.filter(|claimed| *claimed != format.to_mime_type()) {
        let why = format!("the image is named as {claimed} but is {}; rename it", format.to_mime_type());
        return Err(Error::new("IMAGE_TYPE_MISMATCH", why));
    }
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(invalid)?;
    let (width, height) = decoder.dimensions();
    let too_large =
        |code, limit: String| Error::new(code, format!("the image is {width}x{height}, and the limit is {limit}"));
    if width.max(height) > bounds.max_side {
        return Err(too_large("IMAGE_DIMENSION_TOO_LARGE", format!("{} pixels a side", bounds.max_side)));
    }
    if u64::from(width) * u64::from(height) > bounds.max_pixels {
        return Err(too_large("IMAGE_TOO_MANY_PIXELS", format!("{} pixels", bounds.max_pixels)));
    }
    let orientation = decoder.orientation().map_err(invalid)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(invalid)?;
    image.apply_orientation(orientation);
    Ok((image, format))
}

fn encode(image: &DynamicImage, format: ImageFormat) -> Result<Vec<u8>, ImageError> {
    let mut out = Cursor::new(Vec::new());
    match format {
        ImageFormat::Jpeg => JpegEncoder::new_with_quality(&mut out, JPEG_QUALITY).encode_image(&image.to_rgb8()),
        _ if image.color().has_alpha() => image.to_rgba8().write_to(&mut out, ImageFormat::Png),
        _ => image.to_rgb8().write_to(&mut out, ImageFormat::Png),
    }?;
    Ok(out.into_inner())
}

fn invalid(error: ImageError) -> Error {
    Error::new("INVALID_IMAGE", format!("the image is damaged: {error}"))
}
