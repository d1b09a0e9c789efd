//! The `images` service, which keeps each image once, so that logs and messages stay small.

use dshd_protocol::{contracts, wire};

use crate::content::Image;

contracts! {
    method(idempotent) "images.put": PutImage => StoredImage;
    method(idempotent) "images.get": GetImage => Image;
}

/// Checks a PNG, JPEG, WebP or GIF, scales it down to what models take, and stores it by content.
#[wire(public)]
pub struct PutImage {
    /// Base64.
    pub data: String,
}

#[wire(public)]
pub struct StoredImage {
    /// With `id`, and without `data`.
    pub image: Image,
    /// In pixels, as it is stored.
    pub size: [u32; 2],
    /// As it was given.
    pub original_size: [u32; 2],
}

/// Answers with the image's `data`.
#[wire(public)]
pub struct GetImage {
    pub id: String,
}
