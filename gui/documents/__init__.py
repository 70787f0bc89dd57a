"""Opening, importing, saving and recovering tables and documents."""
