//! The signed JWT by which a client with a private key proves itself (RFC 7523). The library's own needs aws-lc.

use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use dshd_sdk::{Error, Result, api::sessions::new_key};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, RSA_PKCS1_SHA256, RsaKeyPair},
};
use serde_json::json;

const LIFETIME_SECONDS: u64 = 300;

pub fn signed(pem: &str, client_id: &str, issuer: &str, now: u64) -> Result<String> {
    let unusable = || {
        Error::invalid(
            "`oauth.private_key` is not a P-256 or RSA key that starts `-----BEGIN PRIVATE KEY-----`",
        )
    };
    let text: String = pem.split("-----").nth(2).ok_or_else(unusable)?.split_whitespace().collect();
    let (der, random) = (STANDARD.decode(text).map_err(|_| unusable())?, SystemRandom::new());
    let claims = json!({
        "iss": client_id, "sub": client_id, "aud": issuer, "iat": now, "exp": now + LIFETIME_SECONDS, "jti": new_key(),
    });
    let message = |algorithm: &str| {
        let parts = [&json!({"alg": algorithm, "typ": "JWT"}), &claims];
        parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
    };
    if let Ok(key) = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &der, &random) {
        let message = message("ES256");
        let signature = key.sign(&random, message.as_bytes()).map_err(|_| unusable())?;
        return Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)));
    }
    let key = RsaKeyPair::from_pkcs8(&der).or_else(|_| RsaKeyPair::from_der(&der)).map_err(|_| unusable())?;
    let (message, mut signature) = (message("RS256"), vec![0; key.public().modulus_len()]);
    key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).map_err(|_| unusable())?;
    Ok(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
