//! A component that knows nothing of dsh.

use exports::acme::geometry::shapes::{self, Shape, Size};

wit_bindgen::generate!({
    inline: "
        package acme:geometry;

        interface shapes {
            record size { side-a: u8, side-b: option<u8> }
            variant shape { point, rectangle(size) }
            resource canvas;

            area: func(shapes: list<shape>) -> result<u32, string>;
            open: func() -> canvas;
        }

        world ordinary {
            export shapes;
            export read-variable: func(name: string) -> option<string>;
            export crash: func();
        }
    ",
});

struct Ordinary;
export!(Ordinary);

impl Guest for Ordinary {
    fn read_variable(name: String) -> Option<String> {
        wasip2::cli::environment::get_environment().into_iter().find(|(its, _)| *its == name).map(|(_, value)| value)
    }

    fn crash() {
        panic!()
    }
}

impl shapes::GuestCanvas for Ordinary {}

impl shapes::Guest for Ordinary {
    type Canvas = Self;

    fn area(shapes: Vec<Shape>) -> Result<u32, String> {
        let area = |shape| match shape {
            Shape::Point => Err("a point has no area".into()),
            Shape::Rectangle(Size { side_a, side_b }) => Ok(u32::from(side_a) * u32::from(side_b.unwrap_or(side_a))),
        };
        shapes.into_iter().map(area).sum()
    }

    fn open() -> shapes::Canvas {
        shapes::Canvas::new(Self)
    }
}
