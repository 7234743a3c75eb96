"""The accuracy page: seeded scenes, what the localizer makes of them, and the tables."""
