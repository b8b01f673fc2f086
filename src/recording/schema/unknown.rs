//! Reading enums to which a later release may have added variants.

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeOwned},
};
use serde_json::Value as Json;

/// An enum with a `#[serde(other)]` variant, which then also stands for unknown variants that have
/// contents, such as `{"function":3}`. serde alone takes only a bare word for it. A known variant
/// with wrong contents is still an error.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub(super) struct OrUnknown<T>(pub T);

impl<'de, T: DeserializeOwned> Deserialize<'de> for OrUnknown<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(input)?;
        let error = match T::deserialize(&json) {
            Ok(known) => return Ok(Self(known)),
            Err(error) => error,
        };
        if let Json::Object(object) = json
            && object.len() == 1
            && let Some((tag, _)) = object.into_iter().next()
            && let Ok(unknown) = T::deserialize(Json::String(tag))
        {
            return Ok(Self(unknown));
        }
        Err(de::Error::custom(error))
    }
}
