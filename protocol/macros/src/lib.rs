//! See `dshd_protocol::wire`.

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::{
    Attribute, Data, DeriveInput, Field, Fields, Ident, Meta, Token, Type, parse_macro_input, parse_quote,
    punctuated::Punctuated,
};

/// Makes a type fit for the wire: it gets serde, a JSON Schema, camelCase fields and kebab-case
/// variants, and a `None` is left out.
///
/// `#[wire(config)]` is for what people type into TOML: fields keep their snake_case names, and an
/// unknown one is an error.
///
/// `#[wire(public)]` is for the contracts that dshd publishes, which may gain fields and variants. The type
/// is `#[non_exhaustive]` unless its crate's feature `exhaustive` is on. A struct gets a `new` that takes the
/// fields which the wire requires, and a `with_FIELD` for each of the others, unless it has its `own_new`.
#[proc_macro_attribute]
pub fn wire(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as DeriveInput);
    let options = parse_macro_input!(options with Punctuated::<Ident, Token![,]>::parse_terminated);
    let known = ["config", "public", "own_new"];
    if let Some(other) = options.iter().find(|option| known.iter().all(|name| *option != name)) {
        return syn::Error::new(other.span(), "expected `config`").to_compile_error().into();
    }
    let [config, public, own_new] = known.map(|name| options.iter().any(|option| option == name));
    let growth = public.then(|| quote!(#[cfg_attr(not(feature = "exhaustive"), non_exhaustive)]));
    let new = (public && !own_new).then(|| constructors(&item));
    let naming = match &mut item.data {
        Data::Enum(data) => {
            data.variants.iter_mut().flat_map(|variant| &mut variant.fields).for_each(leave_out_none);
            let fields = (!config).then(|| quote!(rename_all_fields = "camelCase"));
            quote!(rename_all = "kebab-case", #fields)
        }
        Data::Struct(data) => {
            data.fields.iter_mut().for_each(leave_out_none);
            if config { quote!(deny_unknown_fields) } else { quote!(rename_all = "camelCase") }
        }
        Data::Union(_) => quote!(),
    };
    // Importing `wire` brings in the module of that name too, so users need neither crate themselves.
    quote! {
        #[derive(Debug, Clone, PartialEq, wire::serde::Serialize, wire::serde::Deserialize, wire::schemars::JsonSchema)]
        #[serde(crate = "wire::serde", #naming)]
        #[schemars(crate = "wire::schemars")]
        #growth
        #item
        #new
    }
    .into()
}

fn constructors(item: &DeriveInput) -> Option<impl quote::ToTokens + use<>> {
    let Data::Struct(syn::DataStruct { fields: Fields::Named(fields), .. }) = &item.data else { return None };
    let all_optional = has_default(&item.attrs);
    let (optional, required): (Vec<_>, Vec<_>) =
        fields.named.iter().partition(|field| all_optional || is_option(field) || has_default(&field.attrs));
    let parameter = |field: &&Field| {
        let Field { ident, ty, .. } = field;
        if is_option(field) || is_named(ty, "String") {
            quote!(#ident: impl Into<#ty>)
        } else {
            quote!(#ident: #ty)
        }
    };
    let parameters = required.iter().map(parameter);
    let [given, left_out]: [Vec<_>; 2] =
        [&required, &optional].map(|fields| fields.iter().map(|field| &field.ident).collect());
    let value = match all_optional {
        true => quote!(Self::default()),
        false => quote!(Self { #(#given: #given.into(),)* #(#left_out: Default::default(),)* }),
    };
    let setters = optional.iter().filter_map(|field| {
        let (name, parameter) = (field.ident.as_ref()?, parameter(field));
        let setter = format_ident!("with_{name}");
        Some(quote!(#[inline] pub fn #setter(mut self, #parameter) -> Self { self.#name = #name.into(); self }))
    });
    let name = &item.ident;
    Some(quote! {
        #[allow(clippy::new_without_default, clippy::too_many_arguments, clippy::useless_conversion)]
        impl #name {
            #[inline]
            pub fn new(#(#parameters),*) -> Self { #value }
            #(#setters)*
        }
    })
}

/// serde reads a missing `Option` as `None` by itself. A `default` here would beat the struct's own.
fn leave_out_none(field: &mut Field) {
    if field.ident.is_some() && is_option(field) {
        field.attrs.push(parse_quote!(#[serde(skip_serializing_if = "Option::is_none")]));
    }
}

fn is_option(field: &Field) -> bool {
    is_named(&field.ty, "Option")
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == name))
}

/// Whether it has a plain `#[serde(default)]`.
fn has_default(attributes: &[Attribute]) -> bool {
    let serde = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    let options =
        serde.filter_map(|it| it.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated).ok());
    options.flatten().any(|option| matches!(option, Meta::Path(path) if path.is_ident("default")))
}
