//! The `images` service. An image is a file named by its content, so the log holds only that name.

mod unused;
mod users;

use std::{
    fs,
    io::{self, Cursor},
    path::PathBuf,
};

use base64::prelude::{BASE64_STANDARD, Engine};
use dshd_sdk::{
    Code, Context, Cx, Declare, Error, Plugin, Result,
    api::{
        agents::scope_of,
        content::Image,
        images::{GetImage, PutImage, StoredImage},
    },
    kernel::Initialize,
    wire,
};
use image::{
    DynamicImage, ImageDecoder, ImageFormat, ImageReader, Rgb, RgbImage, RgbaImage,
    codecs::jpeg::JpegEncoder,
    imageops::{self, FilterType},
    metadata::Orientation,
};

const FORMATS: [ImageFormat; 4] = [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::WebP, ImageFormat::Gif];
const JPEG_QUALITY: u8 = 85;

pub struct Images {
    config: Config,
    dir: PathBuf,
    /// A decoded image is large, so one is worked on at a time.
    turn: tokio::sync::Mutex<()>,
    uses: tokio::sync::Mutex<unused::Uses>,
    users: users::Users,
}

#[wire(config)]
#[serde(default)]
pub struct Config {
    /// An image is scaled down until its longer side and its file are within these two.
    #[schemars(range(min = 1))]
    side_pixels: u32,
    #[schemars(range(min = 4096))]
    stored_bytes: usize,
    /// An image with more pixels is refused.
    input_pixels: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self { side_pixels: 2000, stored_bytes: 3_750_000, input_pixels: 64_000_000 }
    }
}

impl Plugin for Images {
    type Config = Config;

    fn declare(declare: &mut Declare<Self>) {
        declare
            .describe("Checks, scales and stores images")
            .seamless()
            .lazy()
            .serve(Self::put)
            .serve(Self::get);
        declare.optional(&["sessions"]).listen("forget", Self::forget).guard();
    }

    async fn initialize(config: Config, init: Initialize) -> Result<Self> {
        Ok(Self {
            config,
            users: users::Users { dir: init.data_dir.join("users") },
            dir: init.data_dir,
            turn: tokio::sync::Mutex::default(),
            uses: tokio::sync::Mutex::default(),
        })
    }
}

impl Images {
    async fn put(&'static self, cx: Cx, PutImage { data }: PutImage) -> Result<StoredImage> {
        let _turn = self.turn.lock().await;
        let stored = tokio::task::spawn_blocking(move || self.store(&data)).await??;
        stored.image.id.iter().for_each(|id| self.note_use(&cx, id));
        Ok(stored)
    }

    /// The note only matters after a change of store, so a full disk does not fail the call.
    fn note_use(&self, cx: &Cx, image: &str) {
        if let Some(session) = cx.scope().strip_prefix(&scope_of("")) {
            cx.warn_on_error("cannot note who uses an image", self.users.note(session, image));
        }
    }

    async fn get(&self, cx: Cx, GetImage { id }: GetImage) -> Result<Image> {
        let missing = || Error::new(Code::NOT_FOUND, format!("there is no image `{id}`"));
        let format = format_of(&id).ok_or_else(missing)?;
        let bytes = match fs::read(self.dir.join(&id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Err(missing()),
            read => read.context(format_args!("cannot read the image `{id}`"))?,
        };
        self.note_use(&cx, &id);
        Ok(Image {
            media_type: format.to_mime_type().into(),
            data: Some(BASE64_STANDARD.encode(bytes)),
            id: None,
        })
    }

    fn store(&self, data: &str) -> Result<StoredImage> {
        let bytes =
            BASE64_STANDARD.decode(data).map_err(|_| Error::invalid("the image's data is not base64"))?;
        let format = image::guess_format(&bytes).ok().filter(|format| FORMATS.contains(format));
        let format = format.ok_or_else(|| Error::invalid("it is not a PNG, JPEG, WebP or GIF image"))?;
        let (pixels, turned) = self.decode(&bytes, format)?;
        let original_size: [u32; 2] = pixels.dimensions().into();
        let small = bytes.len() <= self.config.stored_bytes
            && original_size.iter().all(|side| *side <= self.config.side_pixels);
        // Providers ignore a photo's orientation, and some refuse a GIF that moves.
        let (bytes, format, size) = match small && !turned && format != ImageFormat::Gif {
            true => (bytes, format, original_size),
            false => self.shrink(&pixels, format == ImageFormat::Jpeg)?,
        };
        let id = format!("{}.{}", &blake3::hash(&bytes).to_hex()[..32], format.extensions_str()[0]);
        self.write(&id, &bytes).context("cannot store the image")?;
        let image = Image { media_type: format.to_mime_type().into(), data: None, id: Some(id) };
        Ok(StoredImage { image, size, original_size })
    }

    /// The pixels upright, and whether they had to be turned.
    fn decode(&self, bytes: &[u8], format: ImageFormat) -> Result<(RgbaImage, bool)> {
        let damaged = |error| Error::invalid(format!("the image is damaged: {error}"));
        let mut decoder =
            ImageReader::with_format(Cursor::new(bytes), format).into_decoder().map_err(damaged)?;
        let (width, height) = decoder.dimensions();
        if !(1..=self.config.input_pixels).contains(&(u64::from(width) * u64::from(height))) {
            let limit = self.config.input_pixels;
            let message = format!(
                "the image is {width}x{height}, and `images` takes 1 to {limit} pixels (`input_pixels`)"
            );
            return Err(Error::new(Code::LIMIT, message));
        }
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
        image.apply_orientation(orientation);
        Ok((image.into_rgba8(), orientation != Orientation::NoTransforms))
    }

    /// PNG keeps a screenshot's text sharp, so JPEG is for photos and for what would be too large.
    fn shrink(&self, pixels: &RgbaImage, mut lossy: bool) -> Result<(Vec<u8>, ImageFormat, [u32; 2])> {
        let original: [u32; 2] = pixels.dimensions().into();
        let longer = original[0].max(original[1]);
        let mut limit = longer.min(self.config.side_pixels);
        loop {
            let scale = f64::from(limit) / f64::from(longer);
            let size = original.map(|side| ((f64::from(side) * scale).round() as u32).max(1));
            let scaled = imageops::resize(pixels, size[0], size[1], FilterType::Triangle);
            let mut bytes = Cursor::new(Vec::new());
            match lossy {
                true => on_white(&scaled)
                    .write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, JPEG_QUALITY))?,
                false => scaled.write_to(&mut bytes, ImageFormat::Png)?,
            }
            if bytes.get_ref().len() <= self.config.stored_bytes {
                return Ok((
                    bytes.into_inner(),
                    if lossy { ImageFormat::Jpeg } else { ImageFormat::Png },
                    size,
                ));
            }
            if std::mem::replace(&mut lossy, true) {
                limit = limit * 3 / 4;
            }
        }
    }

    /// It is on the disk before its name can reach a log.
    fn write(&self, id: &str, bytes: &[u8]) -> io::Result<()> {
        let path = self.dir.join(id);
        if path.exists() {
            return unused::claim(&path);
        }
        dshd_sdk::saved::replace(&path, bytes, 0o600)?;
        fs::File::open(&self.dir)?.sync_all()
    }
}

/// `None` for what is not an image's id, and so may be unsafe as a path.
fn format_of(id: &str) -> Option<ImageFormat> {
    let (digest, extension) = id.split_once('.')?;
    ImageFormat::from_extension(extension).filter(|_| digest.chars().all(|c| c.is_ascii_hexdigit()))
}

/// JPEG has no transparency, and dropping it would leave black text on black.
fn on_white(pixels: &RgbaImage) -> RgbImage {
    RgbImage::from_fn(pixels.width(), pixels.height(), |x, y| {
        let [red, green, blue, alpha] = pixels.get_pixel(x, y).0.map(u32::from);
        Rgb([red, green, blue].map(|value| (value * alpha / 255 + 255 - alpha) as u8))
    })
}
