//! Values on their way from one store to another.

use crate::handles::{Callback, Emit, Parallel, Serial, Waterfall};
use crate::{Blob, Charge, Context, Error, State};
use std::sync::Arc;
use wasmtime::component::{ResourceAny, ResourceType, Val};
use wasmtime::{Result, StoreContextMut, bail};

type Store<'a, 'b> = &'a mut StoreContextMut<'b, State>;

macro_rules! handles {
    ($($kind:ident),+) => {
        #[derive(Clone)]
        pub(crate) enum Handle {
            $($kind($kind)),+
        }

        impl Handle {
            /// Moves an owned resource out of the store's table, and copies a borrowed one.
            pub fn take(resource: ResourceAny, store: Store) -> Result<Self> {
                $(if resource.ty() == ResourceType::host::<$kind>() {
                    let resource = resource.try_into_resource::<$kind>(&mut *store)?;
                    let table = &mut store.data_mut().table;
                    let handle = if resource.owned() { table.delete(resource)? } else { table.get(&resource)?.clone() };
                    return Ok(Self::$kind(handle));
                })+
                bail!("it passed a resource that can't cross between plugins")
            }

            fn put(self, store: Store) -> Result<ResourceAny> {
                match self {
                    $(Self::$kind(handle) => store.data_mut().table.push(handle)?.try_into_resource_any(store)),+
                }
            }
        }
    };
}

handles!(Context, Callback, Blob, Emit, Parallel, Serial, Waterfall);

#[derive(Clone)]
pub(crate) struct Slot {
    pub handle: Handle,
    pub owned: bool,
}

/// A resource belongs to one store, so each is listed beside the values, in the order they are visited.
#[derive(Clone)]
pub(crate) struct Parcel {
    values: Vec<Val>,
    pub slots: Vec<Slot>,
    /// Roughly the host memory that it takes.
    pub size: usize,
    /// Its sender pays until it is delivered, even after giving up on the call.
    pub charge: Option<Arc<Charge>>,
}

/// Stands where a resource was. No type that may cross lifts to an empty tuple.
const HOLE: Val = Val::Tuple(Vec::new());

impl Parcel {
    /// For the kernel's own calls: `slots` come first, then `values`.
    pub fn new(slots: Vec<Slot>, values: impl IntoIterator<Item = Val>) -> Self {
        Self { values: slots.iter().map(|_| HOLE).chain(values).collect(), slots, size: 0, charge: None }
    }

    pub fn ok(value: Option<Val>) -> Self {
        Self::new(Vec::new(), [Val::Result(Ok(value.map(Box::new)))])
    }

    pub fn pack(mut values: Vec<Val>, store: Store) -> Result<Self> {
        let (mut slots, mut size) = (Vec::new(), 0);
        for value in &mut values {
            visit(value, &mut |leaf| {
                size += size_of::<Val>();
                match leaf {
                    Val::String(text) => size += text.len(),
                    Val::Resource(resource) => {
                        slots.push(Slot { owned: resource.owned(), handle: Handle::take(*resource, store)? });
                        *leaf = HOLE;
                    }
                    _ => {}
                }
                Ok(())
            })?;
        }
        Ok(Self { values, slots, size, charge: None })
    }

    /// Also returns the resources that are only lent, to take back after the call.
    pub fn unpack(mut self, store: Store) -> Result<(Vec<Val>, Vec<ResourceAny>)> {
        let (mut slots, mut lent) = (self.slots.into_iter(), Vec::new());
        for value in &mut self.values {
            if slots.len() == 0 {
                break;
            }
            visit(value, &mut |leaf| {
                if let (Val::Tuple(_), true) = (&leaf, slots.len() > 0) {
                    let Slot { handle, owned } = slots.next().expect("just checked");
                    let resource = handle.put(store)?;
                    lent.extend((!owned).then_some(resource));
                    *leaf = Val::Resource(resource);
                }
                Ok(())
            })?;
        }
        Ok((self.values, lent))
    }

    pub fn contexts(&mut self) -> impl Iterator<Item = &mut Context> {
        self.slots
            .iter_mut()
            .filter_map(|slot| if let Handle::Context(cx) = &mut slot.handle { Some(cx) } else { None })
    }

    /// The context of a call: by the rules for signatures, the first in its arguments.
    pub fn context(&mut self) -> &mut Context {
        self.contexts().next().expect("signatures are checked at load")
    }

    /// Reads it as the result of a call.
    pub fn result(&self) -> Result<Option<&Val>, Error> {
        match self.values.first() {
            Some(Val::Result(Ok(value))) => Ok(value.as_deref()),
            Some(Val::Result(Err(error))) => Err(match error.as_deref() {
                Some(Val::Record(fields)) if let [(_, Val::String(code)), (_, Val::String(message))] = &fields[..] => {
                    Error::new(code, message)
                }
                _ => Error::invalid("it returned an error of another type"),
            }),
            _ => Ok(None),
        }
    }
}

impl From<Error> for Parcel {
    fn from(Error { code, message }: Error) -> Self {
        let fields = vec![("code".into(), Val::String(code)), ("message".into(), Val::String(message))];
        Self::new(Vec::new(), [Val::Result(Err(Some(Box::new(Val::Record(fields)))))])
    }
}

fn visit(value: &mut Val, leaf: &mut impl FnMut(&mut Val) -> Result<()>) -> Result<()> {
    match value {
        Val::Tuple(items) if items.is_empty() => leaf(value),
        Val::List(items) | Val::Tuple(items) => items.iter_mut().try_for_each(|item| visit(item, leaf)),
        Val::Record(fields) => fields.iter_mut().try_for_each(|(_, field)| visit(field, leaf)),
        Val::Variant(_, Some(inner)) | Val::Option(Some(inner)) | Val::Result(Ok(Some(inner)) | Err(Some(inner))) => {
            visit(inner, leaf)
        }
        _ => leaf(value),
    }
}
