//! Two controllers, of which one leads.
