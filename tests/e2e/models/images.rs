//! Images in prompts and in results.

use std::{fs, io::Cursor};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{ImageFormat, Rgb, RgbImage};

use super::{
    formats::served,
    wire::{Format, Said},
    *,
};

pub fn picture(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut bytes = Cursor::new(Vec::new());
    RgbImage::from_fn(width, height, |_, _| Rgb([(); 3].map(|()| rng.u8(..))))
        .write_to(&mut bytes, format)
        .unwrap();
    bytes.into_inner()
}

fn png() -> Vec<u8> {
    picture(8, 4, ImageFormat::Png)
}

fn look() -> Response {
    Response::call("read_image", json!({"file_path": "a.png"}))
}

#[test]
fn each_format_shows_an_image_of_a_prompt_and_of_a_result_and_it_is_stored_once() {
    for format in Format::ALL {
        let calls = [("read_image", json!({"file_path": "a.png"})), ("glob", json!({"pattern": "*"}))];
        let model = strict::server(format, [Said::calls(calls), Said::text("noise")]);
        let dshd = served(format, &model);
        dshd.write("a.png", png());
        dshd.run(["run", "--image", "a.png", "what is it"]).ok();

        let data = BASE64_STANDARD.encode(png());
        let sent = match format {
            Format::Chat => format!(r#""image_url":{{"url":"data:image/png;base64,{data}"}}"#),
            Format::Messages => {
                format!(r#""source":{{"type":"base64","media_type":"image/png","data":"{data}"}}"#)
            }
            Format::Responses => {
                format!(r#""type":"input_image","image_url":"data:image/png;base64,{data}""#)
            }
        };
        assert_eq!([0, 1].map(|at| model.request(at).text.matches(&sent).count()), [1, 2], "{format:?}");
        let stored = fs::read_dir(dshd.home.join("data/images")).unwrap().flatten();
        assert_eq!(stored.filter(|it| it.path().is_file()).count(), 1);
        assert!(!json!(dshd.events(&dshd.last_session())).to_string().contains(&data));
    }
}

#[test]
fn a_model_that_takes_only_text_gets_a_placeholder_and_the_log_keeps_the_image() {
    let model = Model::plays([look(), Response::text("blind"), Response::text("seen")]);
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.llm.config.providers.env]\nmodels.mock.images = false");
    dshd.write("a.png", png());
    dshd.run(["run", "look"]).ok();
    assert_has(&model.request(1).last_result(), "takes only text");
    assert!(!model.request(1).text.contains("base64"));
    dshd.run(["run", "--continue", "--model", "sighted", "and now"]).ok();
    assert_has(&model.request(2).text, &BASE64_STANDARD.encode(png()));
}

#[test]
fn a_server_that_refuses_images_gets_placeholders_from_then_on() {
    let model = Model::answers(|request| match request.texts("tool").len() {
        _ if request.text.contains("image_url") => Response::error(500, "image input is not supported"),
        0 | 1 => look(),
        _ => Response::text("blind"),
    });
    let dshd = Dshd::with(&model);
    dshd.write("a.png", png());
    assert_eq!(dshd.run(["run", "look"]).ok().stdout, "blind\n");
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_session_whose_image_is_lost_goes_on() {
    let model = Model::plays([look(), Response::text("seen"), Response::text("gone")]);
    let dshd = Dshd::with(&model);
    dshd.write("a.png", png());
    dshd.run(["run", "look"]).ok();
    fs::remove_dir_all(dshd.home.join("data/images")).unwrap();
    dshd.run(["run", "--continue", "again"]).ok();
    assert_has(&model.request(2).last_result(), "no longer stored");
}

#[test]
fn an_image_is_made_fit_for_models() {
    let dshd = Dshd::new();
    dshd.config("[plugins.images.config]\nstored_bytes = 20_000");
    let daemon = dshd.start();
    // A JPEG whose Exif data says that it was taken with the camera on its side.
    let exif = b"\xff\xe1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let sideways = [&b"\xff\xd8"[..], exif, &picture(8, 4, ImageFormat::Jpeg)[2..]].concat();
    let cases = [
        (picture(4096, 2, ImageFormat::Png), "image/png", (2000, 1)),
        (picture(1, 5000, ImageFormat::Png), "image/png", (1, 2000)),
        (picture(8, 4, ImageFormat::WebP), "image/webp", (8, 4)),
        (picture(8, 4, ImageFormat::Gif), "image/png", (8, 4)),
        (picture(100, 100, ImageFormat::Png), "image/jpeg", (100, 100)),
        (sideways, "image/jpeg", (4, 8)),
    ];
    for (bytes, media_type, size) in cases {
        let stored = daemon.call("images.put", json!({"data": BASE64_STANDARD.encode(bytes)}));
        let got = daemon.call("images.get", json!({"id": stored["image"]["id"]}));
        let bytes = BASE64_STANDARD.decode(got["data"].as_str().unwrap()).unwrap();
        assert_eq!((&got["mediaType"], &stored["size"]), (&json!(media_type), &json!(size)));
        assert_eq!(image::load_from_memory(&bytes).unwrap().into_rgb8().dimensions(), size);
        assert!(bytes.len() <= 20_000);
    }
    dshd.write(dshd.home.join("data/outside.png"), png());
    let outside = dshd.home.join("data/outside.png");
    for id in ["../outside.png", outside.to_str().unwrap()] {
        assert_has(&daemon.try_call("images.get", json!({"id": id})).unwrap_err().message, "no image");
    }
}

#[test]
fn what_is_not_a_usable_image_never_reaches_the_model() {
    let cases = [
        (b"plain text".to_vec(), "not a PNG, JPEG, WebP or GIF"),
        (Vec::new(), "not a PNG, JPEG, WebP or GIF"),
        (png()[..60].to_vec(), "damaged"),
        (picture(11, 10, ImageFormat::Png), "`input_pixels`"),
    ];
    let model = Model::plays(cases.iter().flat_map(|_| [look(), Response::text("done")]));
    let dshd = Dshd::with(&model);
    dshd.config("[plugins.images.config]\ninput_pixels = 100");
    dshd.start();
    for (bytes, message) in cases {
        dshd.write("a.png", bytes);
        dshd.run(["run", "--image", "a.png", "look"]).fails(message);
        dshd.run(["run", "look"]).ok();
        assert_has(&model.request(1).last_result(), message);
        model.forget();
    }
}
