//! The view models that only the browser needs, made from a stored session. All of it may block.

mod chart;
mod chat;
mod filter;
mod inspection;
mod reading;
mod request;
mod rows;
mod survey;
mod timeline;

pub use chart::{Chart, ChartPoint};
pub use chat::{ChatPage, chat_at, chat_page};
pub use filter::{EventIndex, Filter, RelativeMatches, in_relatives, index};
pub use inspection::{Inspection, inspect};
pub use reading::Cursor;
pub use request::{RequestView, request};
pub use rows::{EventRow, EventSource, rows};
pub use survey::Surveys;
pub use timeline::{LaneFold, Timeline, timeline};
