//! See `dshd_sdk::tool` and `dshd_sdk::listener`.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::{format_ident, quote};
use syn::{
    Attribute, Expr, ExprLit, FnArg, ItemFn, Lit, Meta, Pat, PatType, Token, Type, Visibility, ext::IdentExt,
    parse_macro_input, punctuated::Punctuated,
};

type Options = Punctuated<Meta, Token![,]>;

/// Makes an async function into a tool of the same name, which `Declare::add` takes.
///
/// Its doc comment is the description, and its parameters are the arguments, with their own doc
/// comments and serde attributes. It may take `&self` and a `Cx` before them. The options are the
/// methods of `ToolOptions`: `#[tool(read_only, kind = ToolKind::Read, path = "file")]`.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options with Options::parse_terminated);
    let mut function = parse_macro_input!(item as ItemFn);
    let name = function.sig.ident.unraw().to_string();
    let description = doc_text(&function.attrs);
    let (mut fields, mut values) = (Vec::new(), Vec::new());
    for parameter in parameters(&mut function) {
        let (attributes, ty) = (std::mem::take(&mut parameter.attrs), &parameter.ty);
        match &*parameter.pat {
            _ if is_named(ty, "Cx") => values.push(quote!(_cx)),
            Pat::Ident(field) => {
                let field = &field.ident;
                fields.push(quote!(#(#attributes)* #field: #ty));
                values.push(quote!(_arguments.#field));
            }
            other => {
                return syn::Error::new_spanned(other, "an argument needs a name").to_compile_error().into();
            }
        }
    }
    let call = call(&function, &values);
    let body = quote! {
        #[derive(::dshd_sdk::wire::serde::Deserialize, ::dshd_sdk::wire::schemars::JsonSchema)]
        #[serde(crate = "::dshd_sdk::wire::serde")]
        #[schemars(crate = "::dshd_sdk::wire::schemars")]
        struct Arguments { #(#fields),* }
        declare.tool(#name, #description, async |_plugin, _cx, _arguments: Arguments| #call)
    };
    declaration(function, body, &options)
}

/// Makes an async function into a listener, which `Declare::add` takes.
///
/// The type of its parameter names the event. A waterfall's listener also takes a `Next`. It may
/// take `&self` and a `Cx` first. The options are the methods of `ListenerOptions`:
/// `#[listener(priority = 10, guard, writes = "arguments")]`.
#[proc_macro_attribute]
pub fn listener(options: TokenStream, item: TokenStream) -> TokenStream {
    let options = parse_macro_input!(options with Options::parse_terminated);
    let mut function = parse_macro_input!(item as ItemFn);
    let (mut values, mut wraps) = (Vec::new(), false);
    for parameter in parameters(&mut function) {
        wraps |= is_named(&parameter.ty, "Next");
        values.push(match &parameter.ty {
            ty if is_named(ty, "Cx") => quote!(_cx),
            ty if is_named(ty, "Next") => quote!(next),
            _ => quote!(event),
        });
    }
    let (name, call) = (function.sig.ident.unraw().to_string(), call(&function, &values));
    let body = if wraps {
        quote!(declare.wrap(#name, async |_plugin, _cx, event, next| #call))
    } else {
        quote!(declare.listen(#name, async |_plugin, _cx, event| #call))
    };
    declaration(function, body, &options)
}

/// Renames and hides the function, and puts one that declares it in its place.
fn declaration(mut function: ItemFn, body: Tokens, options: &Options) -> TokenStream {
    let handler = handler_name(&function);
    let name = std::mem::replace(&mut function.sig.ident, handler);
    let visibility = std::mem::replace(&mut function.vis, Visibility::Inherited);
    let signature = match function.sig.receiver() {
        Some(_) => quote!((declare: &mut ::dshd_sdk::Declare<Self>)),
        None => quote!(<P: 'static>(declare: &mut ::dshd_sdk::Declare<P>)),
    };
    let options = options.iter().map(|option| match option {
        Meta::NameValue(option) => {
            let (name, value) = (&option.path, &option.value);
            quote!(.#name(#value))
        }
        Meta::Path(flag) => quote!(.#flag()),
        Meta::List(call) => quote!(.#call),
    });
    quote! {
        #[allow(clippy::too_many_arguments)]
        #function
        #visibility fn #name #signature { #body #(#options)*; }
    }
    .into()
}

fn handler_name(function: &ItemFn) -> syn::Ident {
    format_ident!("{}_handler", function.sig.ident)
}

fn call(function: &ItemFn, values: &[Tokens]) -> Tokens {
    let handler = handler_name(function);
    match function.sig.receiver() {
        Some(_) => quote!(Self::#handler(_plugin, #(#values),*).await),
        None => quote!(#handler(#(#values),*).await),
    }
}

fn parameters(function: &mut ItemFn) -> impl Iterator<Item = &mut PatType> {
    function.sig.inputs.iter_mut().filter_map(|input| match input {
        FnArg::Typed(parameter) => Some(parameter),
        FnArg::Receiver(_) => None,
    })
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(ty) if ty.path.segments.last().is_some_and(|last| last.ident == name))
}

/// The doc comment, with the lines of each paragraph joined.
fn doc_text(attributes: &[Attribute]) -> String {
    let lines =
        attributes.iter().filter(|attribute| attribute.path().is_ident("doc")).filter_map(|attribute| {
            match &attribute.meta.require_name_value().ok()?.value {
                Expr::Lit(ExprLit { lit: Lit::Str(line), .. }) => Some(line.value().trim().to_owned()),
                _ => None,
            }
        });
    let lines: Vec<String> = lines.collect();
    lines.split(String::is_empty).map(|paragraph| paragraph.join(" ")).collect::<Vec<_>>().join("\n")
}
