//! Answer "why?": explanations, plans, findings and the status page.
