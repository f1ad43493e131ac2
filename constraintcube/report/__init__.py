"""Pictures, pages and notebook reprs. Matplotlib and Jinja2 load only when one is made."""
