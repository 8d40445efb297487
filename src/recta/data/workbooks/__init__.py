"""What the workbook parser would lose or choke on, put into a form that it reads."""
