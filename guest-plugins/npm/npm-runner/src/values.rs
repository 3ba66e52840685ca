//! WIT values as JavaScript values.
//!
//! A record is an object with camel-case keys, a variant is `{tag, val}`, an enum is a string, `none` is `undefined`,
//! bytes and blobs are a `Uint8Array`, and any other resource is an opaque [`Handle`].

use crate::engine::{OrError, js};
use dsh_sdk::host::{http, process, websocket};
use dsh_sdk::session::format;
use dsh_sdk::{Blob, Callback, Context, Error, Result, llm, session};
use rquickjs::class::{JsClass, Readable, Trace, Tracer};
use rquickjs::function::Constructor;
use rquickjs::{Array, Class, Ctx, JsLifetime, Object, TypedArray};
use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;

pub type Value = rquickjs::Value<'static>;

pub trait Js: Sized {
    fn into_js(self) -> Result<Value>;

    fn from_js(value: Value) -> Result<Self>;

    fn list_into_js(items: Vec<Self>) -> Result<Value> {
        let array = Array::new(js()).or_error()?;
        items.into_iter().enumerate().try_for_each(|(index, item)| array.set(index, item.into_js()?).or_error())?;
        Ok(array.into_value())
    }

    fn list_from_js(value: Value) -> Result<Vec<Self>> {
        let array = value.as_array().ok_or_else(|| expected("an array", &value))?;
        array.iter().map(|item| Self::from_js(item.or_error()?)).collect()
    }
}

pub fn expected(what: &str, value: &Value) -> Error {
    Error::new("INVALID", format!("expected {what}, but got {}", value.type_name()))
}

pub fn field<T: Js>(object: &Value, name: &str) -> Result<T> {
    let value = object.as_object().ok_or_else(|| expected("an object", object))?.get(name).or_error()?;
    T::from_js(value).map_err(|error| Error::new(&error.code, format!("{name}: {}", error.message)))
}

/// Leaves out the fields that are undefined.
pub fn object(fields: Vec<(&str, Value)>) -> Result<Value> {
    let object = Object::new(js()).or_error()?;
    let mut defined = fields.into_iter().filter(|(_, value)| !value.is_undefined());
    defined.try_for_each(|(name, value)| object.set(name, value)).or_error()?;
    Ok(object.into_value())
}

/// Implements [`Js`], given the two conversions.
macro_rules! convert {
    ($type:ty, |$this:ident| $into:expr, |$value:ident| $from:expr) => {
        impl $crate::values::Js for $type {
            fn into_js(self) -> dsh_sdk::Result<$crate::values::Value> {
                let $this = self;
                $into
            }

            fn from_js($value: $crate::values::Value) -> dsh_sdk::Result<Self> {
                $from
            }
        }
    };
}

macro_rules! record {
    ($type:ty, $($key:literal => $field:ident,)+) => {
        convert!(
            $type,
            |it| object(vec![$(($key, it.$field.into_js()?)),+]),
            |it| Ok(Self { $($field: field(&it, $key)?),+ })
        );
    };
}

macro_rules! variant {
    ($type:ty, $($tag:literal => $case:ident $(($val:ident))?,)+) => {
        convert!(
            $type,
            |it| match it {
                $(Self::$case $(($val))? => {
                    object(vec![("tag", String::from($tag).into_js()?) $(, ("val", $val.into_js()?))?])
                })+
            },
            |it| match field::<String>(&it, "tag")?.as_str() {
                $($tag => Ok(Self::$case $((field(&it, stringify!($val))?))?),)+
                other => Err(unknown(other)),
            }
        );
    };
}

macro_rules! enumeration {
    ($type:ty, $($name:literal => $case:ident,)+) => {
        convert!(
            $type,
            |it| String::from(match it { $(Self::$case => $name),+ }).into_js(),
            |it| match String::from_js(it)?.as_str() {
                $($name => Ok(Self::$case),)+
                other => Err(unknown(other)),
            }
        );
    };
}

convert!(Value, |it| Ok(it), |it| Ok(it));
convert!((), |_it| Ok(Value::new_undefined(js())), |_it| Ok(()));
convert!(bool, |it| Ok(Value::new_bool(js(), it)), |it| it.as_bool().ok_or_else(|| expected("a boolean", &it)));
convert!(f64, |it| Ok(Value::new_number(js(), it)), |it| it.as_number().ok_or_else(|| expected("a number", &it)));
convert!(String, |it| Ok(rquickjs::String::from_str(js(), &it).or_error()?.into_value()), |it| {
    it.as_string().ok_or_else(|| expected("a string", &it))?.to_string_lossy().or_error()
});
convert!(Blob, |it| it.to_vec().into_js(), |it| Ok(Self::new(&Vec::from_js(it)?)));

/// A number that is out of range becomes the nearest one in range.
macro_rules! integers {
    ($($type:ty),+) => { $(convert!($type, |it| (it as f64).into_js(), |it| Ok(f64::from_js(it)? as Self));)+ };
}
integers!(u16, u32, u64, i32);

impl Js for u8 {
    fn into_js(self) -> Result<Value> {
        f64::from(self).into_js()
    }

    fn from_js(value: Value) -> Result<Self> {
        Ok(f64::from_js(value)? as Self)
    }

    fn list_into_js(bytes: Vec<Self>) -> Result<Value> {
        Ok(TypedArray::<u8>::new_copy(js(), bytes).or_error()?.into_value())
    }

    fn list_from_js(value: Value) -> Result<Vec<Self>> {
        let array = TypedArray::<u8>::from_value(value.clone()).map_err(|_| expected("a Uint8Array", &value))?;
        // SAFETY: the bytes are copied before any JavaScript can run.
        Ok(unsafe { array.as_bytes() }.unwrap_or_default().to_vec())
    }
}

impl<T: Js> Js for Vec<T> {
    fn into_js(self) -> Result<Value> {
        T::list_into_js(self)
    }

    fn from_js(value: Value) -> Result<Self> {
        T::list_from_js(value)
    }
}

impl<T: Js> Js for Option<T> {
    fn into_js(self) -> Result<Value> {
        self.map_or_else(|| ().into_js(), T::into_js)
    }

    fn from_js(value: Value) -> Result<Self> {
        (!value.is_undefined() && !value.is_null()).then(|| T::from_js(value)).transpose()
    }
}

impl<A: Js, B: Js> Js for (A, B) {
    fn into_js(self) -> Result<Value> {
        vec![self.0.into_js()?, self.1.into_js()?].into_js()
    }

    fn from_js(value: Value) -> Result<Self> {
        Ok((field(&value, "0")?, field(&value, "1")?))
    }
}

/// Holds a resource until JavaScript drops or forgets it. A call that is using the resource keeps it until it returns.
pub struct Handle(RefCell<Option<Rc<dyn Any>>>);

impl Handle {
    pub fn release(value: &Value) {
        _ = Class::<Self>::from_value(value).map(|handle| handle.borrow().0.take());
    }
}

impl<'js> Trace<'js> for Handle {
    fn trace<'a>(&self, _: Tracer<'a, 'js>) {}
}

// SAFETY: the type has no lifetime.
unsafe impl<'js> JsLifetime<'js> for Handle {
    type Changed<'to> = Self;
}

impl<'js> JsClass<'js> for Handle {
    const NAME: &'static str = "Handle";
    type Mutable = Readable;

    fn constructor(_: &Ctx<'js>) -> rquickjs::Result<Option<Constructor<'js>>> {
        Ok(None)
    }
}

impl<T: Any> Js for Rc<T> {
    fn into_js(self) -> Result<Value> {
        Ok(Class::instance(js(), Handle(RefCell::new(Some(self)))).or_error()?.into_value())
    }

    fn from_js(value: Value) -> Result<Self> {
        let held = Class::<Handle>::from_value(&value).ok().and_then(|handle| handle.borrow().0.borrow().clone());
        held.and_then(|held| held.downcast().ok()).ok_or_else(|| Error::new("INVALID", "the handle has ended"))
    }
}

convert!(Context, |it| Rc::new(it).into_js(), |it| Ok(Rc::<Self>::from_js(it)?.copy()));
convert!(Callback, |it| Rc::new(it).into_js(), |it| Ok(Rc::<Self>::from_js(it)?.copy()));

macro_rules! uncopyable {
    ($($type:ty),+) => {
        $(convert!($type, |it| Rc::new(it).into_js(), |it| Err(expected("a value that can be copied", &it)));)+
    };
}
uncopyable!(http::Response, process::Child, websocket::Connection);

fn parse(json: &str) -> Result<Value> {
    js().json_parse(json).or_error()
}

fn stringify(value: Value) -> Result<String> {
    js().json_stringify(&value).or_error()?.ok_or_else(|| expected("JSON", &value))?.to_string_lossy().or_error()
}

macro_rules! logged {
    ($($type:ty),+) => {
        $(convert!($type, |it| parse(&format::encode_value(&it)?), |it| format::decode_value(&stringify(it)?));)+
    };
}
logged!(llm::CallConfig, llm::Chunk, llm::Content, llm::Failure, llm::Image, llm::Message, session::CancelCause);

convert!(session::Header, |it| parse(&format::encode_header(&it)?), |it| format::decode_header(&stringify(it)?));
// Packed deltas are several events, so each event crosses as a list.
convert!(
    session::Event,
    |it| format::encode_unpacked(&it)?.lines().map(parse).collect::<Result<Vec<_>>>()?.into_js(),
    |it| format::decode(&stringify(it)?)
);
convert!(session::Draft, |_it| Err(Error::new("INVALID", "no draft comes from dsh")), |it| {
    let session::Event { data, surface, sources, extra, .. } = Js::from_js(it)?;
    Ok(Self { data, surface, sources, extra })
});
